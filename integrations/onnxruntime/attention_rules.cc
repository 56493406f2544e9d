// Attention whose cache grows with each run, and the nodes that go with it:
// rotary embeddings, and writes to a cache of a fixed size.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/heads.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// For the nodes that take their heads either apart or side by side.
Operand WithHeads(const Site& site, const Operand& x, int64_t heads) {
  return x.rank() == 4 ? x : SplitHeads(site, x, heads);
}

// All that a node attends to.
struct Memory {
  Operand key;
  Operand value;
  Size past;  // How many of the tokens came from the cache.
};

// The caches are the input at `index` and the next, and may be absent.
Memory JoinPast(const Site& site, size_t index, const Operand& key,
                const Operand& value) {
  if (!site.Has(index) && !site.Has(index + 1)) return {key, value, 0};
  const Size past = CacheInput(site, index, key).shape[2];
  const auto join = [&](size_t input, const Operand& update) {
    const Operand cache = CacheInput(site, input, update);
    site.builder.Require(cache.shape[2], SJ_EQUAL, past,
                         "the past keys and values differ in length");
    const Operand narrow = site.builder.Cast(update, cache.dtype);
    return site.Call("concat", {Arg::List({*cache.value, *narrow.value}), 2});
  };
  return {join(index, key), join(index + 1, value), past};
}

Results AttentionRule(const Site& site) {
  const Node& node = site.node;
  site.NeedOnly(7, {"is_causal", "kv_num_heads", "left_window_size",
                    "q_num_heads", "qk_matmul_output_mode", "right_window_size",
                    "scale", "softcap", "softmax_precision"});
  const int64_t precision = node.Int("softmax_precision", 0);
  Need(precision == 0 || precision == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
       "softmax_precision is not float");
  Need(node.Float("scale", 1) > 0, "the scale is not positive");
  const int64_t left = node.Int("left_window_size", -1);
  const int64_t right = node.Int("right_window_size", -1);
  const bool is_causal = node.Int("is_causal", 0) != 0 || right == 0;
  Need(is_causal || (left < 0 && right < 0), "its window is not causal");
  Need(!site.Has(6) || !site.Has(4), "it has both a past and lengths");

  const int64_t groups = node.Int("kv_num_heads", 0);
  const Operand query =
      WithHeads(site, site.Tensor(0), node.Int("q_num_heads", 0));
  const Memory memory =
      JoinPast(site, 4, WithHeads(site, StoredInput(site, 1), groups),
               WithHeads(site, StoredInput(site, 2), groups));
  std::vector<Arg> options = ScoreOptions(node);
  options.emplace_back("is_causal", is_causal);
  if (0 <= left && left < INT64_MAX) options.emplace_back("window", left + 1);
  // The keys that a short mask does not reach take no part.
  Size count = memory.key.shape[2];
  if (site.Has(3)) {
    const Operand mask = site.Tensor(3);
    Need(mask.rank() > 0, "the mask is a scalar");
    count = mask.shape.back();
    options.emplace_back("mask", *mask.value);
  }
  Arg past = memory.past;
  if (site.Has(6)) {
    const Value lengths = *site.Tensor(6).value;
    options.emplace_back("lengths",
                         IsSame(count, memory.key.shape[2])
                             ? lengths
                             : *site.Call("minimum", {lengths, count}).value);
    if (is_causal) past = *site.Call("sub", {lengths, query.shape[2]}).value;
  }
  if (is_causal) options.emplace_back("past", past);
  const Operand y = Attend(site, query, FirstTokens(site, memory.key, count),
                           FirstTokens(site, memory.value, count), options);
  return {site.Input(0).rank() == 4 ? y : MergeHeads(site, y), memory.key,
          memory.value};
}

// What MultiHeadAttention adds to the scores of padded keys. It is finite, so a
// row that has no other keys still attends to these.
Operand PaddingBias(const Site& site, const Size& batch, const Size& keys) {
  Builder& builder = site.builder;
  const Operand mask = site.Tensor(4);
  Operand kept;
  if (mask.rank() == 1) {
    Need(IsSame(mask.shape[0], batch),
         "the mask may not be one length for each sequence");
    kept = site.Map("lt", {site.Call("arange", {keys}),
                           builder.Reshape(mask, {batch, 1, 1, 1})});
  } else {
    Need(mask.rank() == 2 || mask.rank() == 3, "the mask's rank is not known");
    const Sizes shape = {mask.shape[0], 1, mask.rank() == 3 ? mask.shape[1] : 1,
                         mask.shape.back()};
    kept = site.Call("gt", {*builder.Reshape(mask, shape).value, 0});
  }
  return site.Call("where", {*kept.value, *builder.Scalar(0).value,
                             site.node.Float("mask_filter_value", -10000)});
}

Results MultiHeadAttentionRule(const Site& site) {
  const Node& node = site.node;
  site.NeedOnly(8,
                {"mask_filter_value", "num_heads", "scale", "unidirectional"});
  Need(site.Has(2) && site.Input(0).rank() == 3, "its inputs are packed");
  Need(site.Input(1).rank() == 3 || (!site.Has(3) && !site.Has(6)),
       "its keys are split into heads, and it has a bias or a past");
  std::vector<Operand> parts;
  Size offset = 0;
  for (size_t i = 0; i < 3; ++i) {
    Operand x = i == 0 || site.Has(3) ? site.Tensor(i) : StoredInput(site, i);
    if (site.Has(3)) {
      const Size end = offset + x.shape.back();
      x = site.Map(
          "add",
          {x, site.Call("slice", {*site.Tensor(3).value, 0, offset, end})});
      offset = end;
    }
    parts.push_back(WithHeads(site, x, node.Int("num_heads", 0)));
  }
  const Operand& query = parts[0];
  const Memory memory = JoinPast(site, 6, parts[1], parts[2]);
  const Size keys = memory.key.shape[2];
  std::vector<Arg> options = ScoreOptions(node);
  if (node.Int("unidirectional", 0) != 0) {
    // A lone query sees all the keys, however many came with it.
    const Size lone_query_past =
        (2 - Max(query.shape[2], 1)) * Max(keys - 1, 0);
    options.emplace_back("is_causal", true);
    options.emplace_back("past", IsSame(query.shape[2], parts[1].shape[2])
                                     ? memory.past
                                     : Max(memory.past, lone_query_past));
  }
  std::optional<Operand> bias;
  if (site.Has(4)) bias = PaddingBias(site, query.shape[0], keys);
  if (site.Has(5)) {
    bias = bias ? site.Map("add", {*bias, site.Tensor(5)}) : site.Tensor(5);
  }
  if (bias) options.emplace_back("mask", *bias->value);
  const Operand y = Attend(site, query, memory.key, memory.value, options);
  return {MergeHeads(site, y), memory.key, memory.value};
}

// `tables` is the input that has the cosines, and the next has the sines.
Operand Rotate(const Site& site, int64_t heads, size_t tables,
               const Arg& positions) {
  const Operand x = WithHeads(site, site.Tensor(0), heads);
  const Operand cos = StoredInput(site, tables);
  const int64_t rotated = site.node.Int("rotary_embedding_dim", 0);
  Need(cos.rank() > 0, "the cosines are a scalar");
  site.builder.Require(cos.shape.back() * 2, SJ_EQUAL,
                       rotated > 0 ? rotated : x.shape[3],
                       "RotaryEmbedding: there is not one angle for each pair");
  const Operand y =
      site.Call("rotary_embedding",
                {*x.value,
                 *cos.value,
                 *StoredInput(site, tables + 1).value,
                 positions,
                 {"interleaved", site.node.Int("interleaved", 0) != 0}});
  return site.Input(0).rank() == 4 ? y : MergeHeads(site, y);
}

Results RotaryEmbeddingRule(const Site& site) {
  site.NeedOnly(4, {"interleaved", "num_heads", "rotary_embedding_dim"});
  Need(!site.Has(3) || site.Input(3).rank() == 2,
       "the positions do not have two dims");
  return {Rotate(site, site.node.Int("num_heads", 0), 1,
                 site.Has(3) ? Arg(*site.Tensor(3).value) : Arg(std::nullopt))};
}

Results ContribRotaryEmbeddingRule(const Site& site) {
  const Node& node = site.node;
  site.NeedOnly(4, {"interleaved", "is_packed_batching", "num_heads",
                    "rotary_embedding_dim", "scale"});
  Need(node.Int("is_packed_batching", 0) == 0 && node.Float("scale", 1) == 1,
       "it has packed batches or a scale");
  int64_t heads = node.Int("num_heads", 0);
  if (site.Input(0).rank() == 3 && node.Int("rotary_embedding_dim", 0) == 0) {
    Need(site.Input(2).rank() == 2, "the cosines are not a table");
    const int64_t pairs = site.Input(2).shape[1].number().value_or(0);
    Need(pairs > 0, "the size of a head is not known");
    heads = site.Input(0).shape[2].number().value_or(0) / (2 * pairs);
  }
  Operand positions = site.Tensor(1);
  if (positions.rank() < 2) positions = site.builder.Reshape(positions, {});
  return {Rotate(site, heads, 2, *positions.value)};
}

Results TensorScatterRule(const Site& site) {
  site.NeedOnly(3, {"axis", "mode"});
  Need(site.node.Text("mode", "linear") == "linear", "the mode is not linear");
  return {site.Call("append_cache",
                    {*site.NarrowTensor(0).value,
                     *site.Tensor(1).value,
                     site.Has(2) ? Arg(*site.Tensor(2).value) : Arg(0),
                     {"dim", site.node.Int("axis", -2)}})};
}

}  // namespace

std::vector<Rule> AttentionRules() {
  return {
      {"Attention", 23, 25, AttentionRule},
      {"RotaryEmbedding", 23, 23, RotaryEmbeddingRule},
      {"TensorScatter", 24, 24, TensorScatterRule},
      {"com.microsoft.MultiHeadAttention", 1, 1, MultiHeadAttentionRule},
      {"com.microsoft.RotaryEmbedding", 1, 1, ContribRotaryEmbeddingRule},
  };
}

}  // namespace shapejit::ort
