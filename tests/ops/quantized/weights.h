// Random quantised weights, and the numbers that they stand for.

#ifndef SHAPEJIT_TESTS_OPS_QUANTIZED_WEIGHTS_H_
#define SHAPEJIT_TESTS_OPS_QUANTIZED_WEIGHTS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {

struct WeightKind {
  int64_t bits = 4;
  int64_t block_size = 32;
  DType code = kU8;
  DType scale = kF32;
  std::optional<DType> zero;
};

// The scales are powers of two, so that sums of products can be exact.
struct QuantizedWeights {
  QuantizedWeights(const WeightKind& how, int64_t rows, int64_t width,
                   Random random = Random(1))
      : kind(how),
        depth(width),
        blocks((width + kind.block_size - 1) / kind.block_size),
        codes(random.Integers(kind.code,
                              {rows, blocks * kind.block_size * kind.bits / 8},
                              least_code(), least_code() + 255)),
        scales(random.Among(kind.scale, {rows, blocks}, {0.5, -1, 1})) {
    if (!kind.zero) return;
    zeros = random.Integers(*kind.zero, {rows, blocks}, least_code(),
                            least_code() + (1 << kind.bits) - 1);
  }

  int64_t least_code() const { return kind.code == kI8 ? -128 : 0; }
  int64_t rows() const { return codes.shape()[0]; }

  Number At(int64_t row, int64_t k) const {
    auto code =
        static_cast<int64_t>(codes[row * codes.shape()[1] + k * kind.bits / 8]);
    if (kind.bits == 4) code = code >> (k % 2 * 4) & 15;
    const int64_t block = row * blocks + k / kind.block_size;
    const Number zero =
        zeros ? (*zeros)[block] : least_code() + (1 << (kind.bits - 1));
    return (code - zero) * scales[block];
  }

  // The tensors are in the order of the operators' parameters.
  Invocation Call(const std::string& op, const Array* input = nullptr,
                  const Array* indices = nullptr) const {
    Invocation call = {op};
    if (input != nullptr) call.arguments.emplace_back("input", *input);
    call.arguments.emplace_back("codes", codes);
    call.arguments.emplace_back("scales", scales);
    if (indices != nullptr) call.arguments.emplace_back("indices", *indices);
    if (zeros) call.arguments.emplace_back("zero_points", *zeros);
    call.arguments.emplace_back("bits", kind.bits);
    call.arguments.emplace_back("block_size", kind.block_size);
    return call;
  }

  Array Rows(const Array& indices) const {
    Shape shape = indices.shape();
    shape.push_back(depth);
    Array result(kind.scale, shape);
    for (int64_t i = 0; i < result.size(); ++i) {
      const auto row = static_cast<int64_t>(indices[i / depth]);
      result.Set(i, At((row + rows()) % rows(), i % depth));
    }
    return result;
  }

  WeightKind kind;
  int64_t depth;
  int64_t blocks;
  Array codes;
  Array scales;
  std::optional<Array> zeros;
};

inline const std::vector<WeightKind> kWeightKinds = {
    {},
    {.bits = 8, .scale = kF16},
    {.block_size = 16, .scale = kBF16, .zero = kU8},
    {.bits = 8, .block_size = 64, .code = kI8, .zero = kI8},
};

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_QUANTIZED_WEIGHTS_H_
