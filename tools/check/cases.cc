#include "tools/check/cases.h"

#include <string>

#include "absl/strings/str_split.h"
#include "tools/words.h"

namespace sj {

absl::StatusOr<Program> CheckCase::ToProgram() const {
  Program program;
  std::vector<ValueId> results;
  for (const absl::string_view step : steps) {
    const std::vector<std::string> words = absl::StrSplit(step, ' ');
    SJ_ASSIGN_OR_RETURN(const Op* op, FindOp(words.front()));
    SJ_ASSIGN_OR_RETURN(const ParsedWords call,
                        ParseWords(*op, absl::MakeSpan(words).subspan(1)));
    std::vector<ValueId> inputs;
    for (const auto& [param, text] : call.tensors) {
      SJ_ASSIGN_OR_RETURN(inputs.emplace_back(),
                          text == "$" ? results.at(0) : program.AddInput(text));
    }
    SJ_ASSIGN_OR_RETURN(results,
                        program.AddCall(op->name, call.arguments, inputs));
  }
  for (const ValueId result : results)
    SJ_RETURN_IF_ERROR(program.AddOutput(result));
  return program;
}

absl::Span<const CheckCase> CasesToCompare() {
  static const auto* const kCases = new std::vector<CheckCase>{
      {"elementwise/packs", {"mul f16[37,136] f16[136]", "gelu $"}},
      {"elementwise/odd", {"fmod bf16[37,131] f32[37,1]"}},
      {"elementwise/f64", {"transpose f64[67,35]", "exp $"}},
      {"elementwise/checked",
       {"arange start=3 end=1000 step=7", "fmod i64[143] $"},
       99999},
      {"elementwise/sum",
       {"abs f32[4099]", "gaussian_nll_loss f32[4099] f32[4099] $ eps=0.5"}},
      {"rows/sum", {"sum f16[9,1000] dim=1"}},
      {"rows/long-sum", {"mean f32[20011]"}},
      {"rows/columns", {"max i32[301,45] dim=0"}, 1000},
      {"rows/softmax", {"softmax f32[13,197]"}},
      {"rows/long-softmax", {"softmax f16[2,9000]"}},
      {"rows/layer-norm", {"layer_norm bf16[11,776] bf16[776] bf16[776]"}},
      {"product/f32", {"matmul f32[2,67,45] f32[45,71]", "relu $"}},
      {"product/parts", {"matmul f64[9,1201] f64[1201,19]"}},
      {"product/bytes", {"int_matmul u8[19,75] i8[75,37]"}},
      {"product/one-row", {"matmul f16[1,1096] f16[1096,136]"}},
      {"product/one-row-by-columns",
       {"transpose bf16[131,1096]", "matmul bf16[2,1096] $"}},
      {"product/f16",
       {"matmul f16[150,104] f16[104,136]", "add $ f16[136]", "relu $"}},
      {"product/f16-by-columns",
       {"transpose f16[45,264]", "matmul f16[131,264] $"}},
      {"product/f16-odd", {"transpose f16[45,301]", "matmul f16[37,301] $"}},
      {"product/bf16", {"transpose bf16[139,104]", "matmul bf16[70,104] $"}},
      {"quantized/4-bit",
       {"quantized_matmul f16[1,1184] u8[35,592] f16[35,37]"}},
      {"quantized/8-bit",
       {"quantized_matmul f32[3,320] u8[19,320] f32[19,5] u8[19,5] bits=8 "
        "block_size=64 activations=int8"}},
      {"quantized/quantize", {"quantize f32[7,96]"}},
      {"quantized/dequantize", {"dequantize u8[7,48] f32[7,3]"}},
      {"quantized/dynamic", {"dynamic_quantize f32[1031]"}},
      {"attention/one-token",
       {"attention f16[1,6,1,64] f16[1,2,333,64] f16[1,2,333,64]"}},
      {"attention/f32",
       {"attention f32[2,2,7,21] f32[2,1,45,21] f32[2,1,45,21] f32[7,45]"}},
      {"attention/f16",
       {"attention f16[1,2,75,72] f16[1,1,91,72] f16[1,1,91,72] is_causal=true "
        "scale=1"}},
      {"attention/bf16",
       {"attention bf16[1,1,19,128] bf16[1,1,45,128] bf16[1,1,45,128] "
        "bool[19,45]"}},
      {"attention/rotary",
       {"rotary_embedding f16[2,3,5,16] f16[5,8] f16[5,8]"}},
      {"attention/cache",
       {"append_cache f16[2,3,19,8] f16[2,3,2,8] i64[2]"},
       17},
      {"convolution/f32",
       {"convolution f32[2,6,9,11] f32[10,3,3,3] f32[10] padding=1 groups=2"}},
      {"convolution/f16",
       {"convolution f16[1,40,13,11] f16[19,40,3,3] f16[19] padding=1",
        "relu $"}},
      {"convolution/bf16",
       {"convolution bf16[2,5,17] bf16[5,9,4] stride=2 transposed=true"}},
      {"image/pool", {"max_pool f32[2,5,11,13] kernel_size=3 stride=2"}},
      {"image/upsample", {"upsample_nearest f16[2,3,7,9] scale_factor=1.7"}},
      {"index/gather", {"gather f16[53,24] i64[37]"}, 53},
      {"index/one-hot", {"one_hot i64[77] num_classes=13"}, 13},
      {"index/measured", {"one_hot i64[2077] dtype=f32", "mean $ dim=1"}, 13},
      {"index/bincount", {"bincount i32[5003] f32[5003] length=41"}, 41},
      {"index/bincount-wide", {"bincount i64[503] length=20011"}, 20011},
      {"index/copy", {"index_copy f32[41,12] i64[29] f32[29,12] dim=0"}, 41},
      {"index/scatter",
       {"scatter_reduce f16[7,33] i64[61,33] f16[61,33] dim=0 reduce=sum"},
       7},
      {"index/scatter-few",
       {"scatter_reduce f16[101,33] i64[9,33] f16[9,33] dim=0 reduce=mean"},
       5},
      {"lines/cumsum", {"cumsum f32[7,131] dim=1"}},
      {"lines/topk", {"topk f32[7,131] k=5"}},
      {"layout/chunks", {"chunk_cat f32[7,5] f32[10] dim=0 num_chunks=3"}},
      {"linalg/small", {"slogdet f64[19,5,5]"}},
      {"linalg/large", {"slogdet f64[2,51,51]"}}};
  return *kCases;
}

absl::Span<const CheckCase> CasesToTime() {
  static const auto* const kCases = new std::vector<CheckCase>{
      {"time/add", {"add f16[50000000] f16[50000000]"}},
      {"time/softmax", {"softmax f16[16384,4096]"}},
      {"time/rms-norm", {"rms_norm bf16[16384,4096] bf16[4096]"}},
      {"time/one-row", {"transpose f16[32768,4096]", "matmul f16[1,4096] $"}},
      {"time/4-bit",
       {"quantized_matmul f16[1,8192] u8[65536,4096] f16[65536,256]"}},
      {"time/one-token",
       {"attention f16[1,32,1,128] f16[1,32,16384,128] f16[1,32,16384,128]"}},
      {"time/product", {"matmul f16[4096,4096] f16[4096,4096]"}}};
  return *kCases;
}

}  // namespace sj
