#include "integrations/onnxruntime/ranks.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

namespace shapejit::ort {
namespace {

constexpr size_t kMaxValuesFollowed = 32;
// One more than a tensor may have, so that a wild axis costs no memory.
constexpr int64_t kTooManyDims = SJ_MAX_RANK + 1;

// Whether its first result usually has the rank of its first input.
bool KeepsRank(const Node& node) {
  static const std::set<std::string_view> ops = {
      "Add",
      "BatchNormalization",
      "Cast",
      "Clip",
      "Concat",
      "DequantizeLinear",
      "Div",
      "Identity",
      "LayerNormalization",
      "LeakyRelu",
      "MatMul",
      "Mul",
      "Pad",
      "QuantizeLinear",
      "Relu",
      "Resize",
      "Sigmoid",
      "Slice",
      "Softmax",
      "Sub",
      "Tanh",
  };
  return ops.contains(node.op) || KeepsShape(node);
}

// These two are of a node's first input.
std::optional<size_t> NeededRank(const Graph& graph, const Node& node) {
  using Ints = std::vector<int64_t>;
  if (const auto order = node.Find<Ints>("perm")) return order->size();
  if (const auto taps = node.Find<Ints>("kernel_shape"))
    return taps->size() + 2;
  if (node.op == "Gemm") return 2;
  const Constant* const weights =
      node.op.starts_with("Conv") && node.inputs.size() > 1
          ? graph.FindConstant(node.inputs[1])
          : nullptr;
  return weights != nullptr ? std::optional(weights->shape.size())
                            : std::nullopt;
}

size_t LeastRank(const Node& node) {
  if (node.op == "MatMul") return 2;
  if (!node.attributes.contains("axis") || !KeepsRank(node)) return 0;
  const int64_t axis =
      std::clamp(node.Int("axis", 0), -kTooManyDims, kTooManyDims);
  return axis < 0 ? -axis : axis + 1;
}

}  // namespace

bool KeepsShape(const Node& node) {
  static const std::set<std::string_view> ops = {
      "Acos",
      "Acosh",
      "Asin",
      "Asinh",
      "Atan",
      "Atanh",
      "Bernoulli",
      "BitwiseNot",
      "Celu",
      "Cosh",
      "Dropout",
      "Hardmax",
      "LRN",
      "LpNormalization",
      "Mish",
      "RandomNormalLike",
      "RandomUniformLike",
      "ReverseSequence",
      "ScatterND",
      "Selu",
      "Shrink",
      "Sign",
      "Sinh",
      "Softsign",
      "Tan",
      "ThresholdedRelu",
  };
  return ops.contains(node.op);
}

std::optional<size_t> FixedRank(const Node& node, size_t result) {
  if (node.op == "LSTM" || node.op == "GRU" || node.op == "RNN")
    return result == 0 ? 4 : 3;
  static const std::map<std::string_view, size_t> ranks = {
      {"Flatten", 2}, {"Gemm", 2},  {"NonMaxSuppression", 2},
      {"NonZero", 2}, {"Range", 1}, {"STFT", 4},
      {"Shape", 1},   {"Size", 0},  {"Unique", 1}};
  const auto found = ranks.find(node.op);
  return found != ranks.end() ? std::optional(found->second) : std::nullopt;
}

size_t RankForReaders(const Graph& graph, const std::string& name,
                      size_t likely) {
  std::vector<const std::string*> alike = {&name};
  for (size_t i = 0; i < std::min(alike.size(), kMaxValuesFollowed); ++i) {
    for (const Node* reader : graph.ReadersOf(*alike[i])) {
      // Other domains may mean something else by an attribute.
      if (reader->inputs.front() != *alike[i] ||
          reader->op.find('.') != std::string::npos)
        continue;
      if (const std::optional<size_t> rank = NeededRank(graph, *reader))
        return *rank;
      likely = std::max(likely, LeastRank(*reader));
      if (KeepsRank(*reader)) alike.push_back(&reader->outputs.front());
    }
  }
  return likely;
}

}  // namespace shapejit::ort
