// Nodes whose weights are quantised in blocks, each with its own scale.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// The layout of a quantised matrix.
struct Blocks {
  int64_t in_row() const { return (width - 1) / size + 1; }
  int64_t row_bytes() const { return in_row() * size * bits / 8; }
  int default_zero() const { return 1 << (bits - 1); }

  int64_t rows;
  int64_t width;
  int64_t size;
  int64_t bits;
};

Blocks BlocksOf(const Node& node, int64_t rows, int64_t width) {
  const Blocks blocks = {rows, width, node.Int("block_size", 128),
                         node.Int("bits", 4)};
  Need(blocks.bits == 4 || blocks.bits == 8,
       "its codes are not of 4 or 8 bits");
  Need(std::min({rows, width, blocks.size}) > 0 &&
           std::max({rows, width, blocks.size}) <= INT32_MAX,
       "a size is out of range, or not fixed");
  return blocks;
}

Constant ByteMatrix(std::vector<uint8_t> bytes, int64_t rows) {
  const auto owner = std::make_shared<std::vector<uint8_t>>(std::move(bytes));
  return {kU8, {rows, std::ssize(*owner) / rows}, owner->data(), owner};
}

// Flipping the sign bit of a signed code adds 8 to it.
uint8_t SignBitsOf(DType dtype) { return dtype.code == SJ_INT ? 0x88 : 0; }

// One unsigned code for each block, from a constant that packs them.
std::vector<uint8_t> UnpackZeroPoints(const Constant& packed,
                                      const Blocks& blocks) {
  // The rows of a u8 tensor are padded to whole bytes.
  const int64_t count = blocks.in_row();
  const int64_t pitch =
      packed.dtype.bits == 8 && blocks.bits == 4 ? count + count % 2 : count;
  Need(std::cmp_equal(packed.bytes(),
                      (blocks.rows * pitch * blocks.bits + 7) / 8),
       "there is not one zero point for each block");
  const auto* const bytes = static_cast<const uint8_t*>(packed.data);
  std::vector<uint8_t> codes;
  codes.reserve(blocks.rows * count);
  for (int64_t row = 0; row < blocks.rows; ++row) {
    for (int64_t i = row * pitch; i < row * pitch + count; ++i) {
      codes.push_back(
          blocks.bits == 8
              ? bytes[i]
              : (bytes[i / 2] ^ SignBitsOf(packed.dtype)) >> (i % 2 * 4) & 15);
    }
  }
  return codes;
}

// Both nodes have their zero points as input 3. Those that say nothing are left
// out, since the kernels are faster without.
Arg ZeroPointsArg(const Site& site, const Blocks& blocks) {
  if (!site.Has(3)) return std::nullopt;
  Builder& builder = site.builder;
  const std::string& name = site.node.inputs[3];
  const Sizes shape = {blocks.rows, blocks.in_row()};
  const Constant* const packed = builder.graph().FindConstant(name);
  if (packed == nullptr || IsFloat(packed->dtype)) {
    const Operand zeros = site.NarrowTensor(3);
    Need(IsFloat(zeros.dtype) || blocks.bits == 8,
         "the zero points are packed, and not a constant");
    return *builder.Reshape(zeros, shape).value;
  }
  Need(packed->dtype.bits <= 8, "the zero points are not bytes or floats");
  std::vector<uint8_t> codes = UnpackZeroPoints(*packed, blocks);
  if (std::ranges::count(codes, blocks.default_zero()) == std::ssize(codes)) {
    return std::nullopt;
  }
  return *builder.Derived(name, ByteMatrix(std::move(codes), blocks.rows))
              .value;
}

Value ScalesOf(const Site& site, const Blocks& blocks) {
  const Operand scales = site.NarrowTensor(2);
  return *site.Call("reshape", {scales.narrowed.value_or(*scales.value),
                                Sizes{blocks.rows, blocks.in_row()}})
              .value;
}

Results MatMulNBitsRule(const Site& site) {
  const Node& node = site.node;
  site.NeedOnly(6, {"K", "N", "accuracy_level", "bits", "block_size",
                    "weight_prepacked"});
  Need(!site.Has(4), "it assigns its blocks by g_idx");
  Need(node.Int("weight_prepacked", 0) == 0,
       "its weights are packed for a GPU");
  const Blocks blocks = BlocksOf(node, node.Int("N", 0), node.Int("K", 0));
  Operand x = site.Tensor(0);
  Need(x.rank() > 0, "the input is a scalar");
  Sizes shape = x.shape;
  shape.back() = blocks.width;
  site.builder.Require(x.shape.back(), SJ_EQUAL, blocks.width,
                       "MatMulNBits: the input's last dim is not K");
  x = site.builder.Reshape(x, shape);
  const Operand codes =
      site.builder.Reshape(site.Tensor(1), {blocks.rows, blocks.row_bytes()});
  const Operand y = site.Call(
      "quantized_matmul",
      {*x.value,
       *codes.value,
       ScalesOf(site, blocks),
       ZeroPointsArg(site, blocks),
       {"bits", blocks.bits},
       {"block_size", blocks.size},
       {"activations", node.Int("accuracy_level", 0) == 4 ? "int8" : "float"}});
  return {site.Has(5) ? site.Map("add", {y, site.Tensor(5)}) : y};
}

struct QuantizedTable {
  Blocks blocks;
  Operand codes;
  Arg zero_points;
};

QuantizedTable TableOfBytes(const Site& site) {
  const Operand codes = site.Tensor(0);
  Need(codes.rank() == 2 && codes.dtype == kU8, "the data is not a u8 matrix");
  const int64_t per_byte = site.node.Int("bits", 4) == 4 ? 2 : 1;
  const Blocks blocks =
      BlocksOf(site.node, codes.shape[0].number().value_or(0),
               (codes.shape[1] * per_byte).number().value_or(0));
  return {blocks, codes, ZeroPointsArg(site, blocks)};
}

// With ONNX's 4-bit dtypes, the default zero point is 0.
QuantizedTable TableOfNibbles(const Site& site, const Constant& data) {
  Need(data.shape.size() == 2 && site.node.Int("bits", 4) == 4,
       "the data is not a 4-bit matrix");
  const Blocks blocks = BlocksOf(site.node, data.shape[0], data.shape[1]);
  Need(blocks.width % 2 == 0, "a row is not whole bytes");
  Constant codes = {kU8, {blocks.rows, blocks.width / 2}, data.data};
  const uint8_t sign_bits = SignBitsOf(data.dtype);
  if (sign_bits != 0) {
    const auto* const first = static_cast<const uint8_t*>(data.data);
    std::vector<uint8_t> bytes(first, first + data.bytes());
    for (uint8_t& byte : bytes) byte ^= sign_bits;
    codes = ByteMatrix(std::move(bytes), blocks.rows);
  }
  QuantizedTable table = {blocks,
                          site.builder.Derived(site.node.inputs[0], codes),
                          ZeroPointsArg(site, blocks)};
  if (sign_bits == 0 && !site.Has(3)) {
    std::vector<uint8_t> zeros(blocks.rows * blocks.in_row());
    table.zero_points =
        *site.builder.Literal(ByteMatrix(std::move(zeros), blocks.rows)).value;
  }
  return table;
}

Results GatherBlockQuantizedRule(const Site& site) {
  const Node& node = site.node;
  site.NeedOnly(4, {"bits", "block_size", "gather_axis", "quantize_axis"});
  Need(NormalAxis(node.Int("gather_axis", 0), 2) == 0 &&
           NormalAxis(node.Int("quantize_axis", 1), 2) == 1,
       "it does not pick rows that are quantised along their length");
  const Constant* const data =
      site.builder.graph().FindConstant(node.inputs[0]);
  const auto [blocks, codes, zero_points] =
      data != nullptr && data->dtype.bits == 4 ? TableOfNibbles(site, *data)
                                               : TableOfBytes(site);
  Need(blocks.width % blocks.size == 0, "a row is not whole blocks");
  // An index that is out of range gives zeros.
  const Operand indices = site.Tensor(1);
  const Operand clamped =
      site.Call("clamp", {*indices.value, -blocks.rows, blocks.rows - 1});
  const DType scale_dtype = site.NarrowTensor(2).dtype;
  const Operand rows =
      site.Call("quantized_gather",
                {*codes.value,
                 ScalesOf(site, blocks),
                 *clamped.value,
                 zero_points,
                 {"bits", blocks.bits},
                 {"block_size", blocks.size},
                 {"dtype", NameOf(scale_dtype == kF16 ? kF32 : scale_dtype)}});
  Sizes shape = indices.shape;
  shape.emplace_back(1);
  const Operand in_range =
      site.builder.Reshape(site.Map("eq", {indices, clamped}), shape);
  return {site.Call("where", {*in_range.value, *rows.value, 0.0})};
}

}  // namespace

std::vector<Rule> BlockRules() {
  return {
      {"com.microsoft.GatherBlockQuantized", 1, 1, GatherBlockQuantizedRule},
      {"com.microsoft.MatMulNBits", 1, 1, MatMulNBitsRule},
  };
}

}  // namespace shapejit::ort
