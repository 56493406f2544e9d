#include <cstdint>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

// `positions` is [sequences], or [sequences, tokens]. Its small integers make
// each product and sum exact.
Case RotaryEmbedding(const Shape& shape, int64_t pairs, const Array& positions,
                     bool interleaved, DType dtype = kF32) {
  Random random(pairs);
  const Array input = random.Integers(dtype, shape, -9, 9);
  const Array cos = random.Integers(kF32, {12, pairs}, 1, 7);
  const Array sin = random.Integers(kF32, {12, pairs}, -7, -1);
  Array result = input;
  for (int64_t row = 0; row * shape[3] < input.size(); ++row) {
    const int64_t sequence = row / shape[2] / shape[1];
    const int64_t token = row % shape[2];
    const auto position = static_cast<int64_t>(
        positions.rank() == 1 ? positions[sequence] + token
                              : positions[sequence * shape[2] + token]);
    for (int64_t i = 0; i < pairs && position < 12; ++i) {
      const int64_t x = row * shape[3] + (interleaved ? 2 * i : i);
      const int64_t y = x + (interleaved ? 1 : pairs);
      const int64_t angle = position * pairs + i;
      result.Set(x, input[x] * cos[angle] - input[y] * sin[angle]);
      result.Set(y, input[y] * cos[angle] + input[x] * sin[angle]);
    }
  }
  return {{"rotary_embedding",
           {{"input", input},
            {"cos", cos},
            {"sin", sin},
            {"positions", positions},
            {"interleaved", interleaved}}},
          result,
          {.either_zero = true}};
}

TEST(RotaryEmbedding, RotatesHalvesOrNeighbours) {
  for (const bool interleaved : {false, true}) {
    ExpectEager(
        RotaryEmbedding({2, 3, 4, 38}, 19, Vector(kI32, {8, 0}), interleaved));
  }
}

TEST(RotaryEmbedding, KeepsTheRestOfAHeadInPlace) {
  for (const DType dtype : Sweep({kF32, kF16, kBF16})) {
    ExpectInPlace(
        RotaryEmbedding({1, 2, 3, 21}, 8, Array(kI64, {1, 3}, {11, 0, 5}),
                        /*interleaved=*/false, dtype),
        "input");
  }
}

TEST(RotaryEmbedding, RefusesAPositionOutsideTheTables) {
  ExpectRefused(
      RotaryEmbedding({1, 1, 3, 4}, 2, Vector(kI32, {10}), false).call,
      SJ_ERROR_INDEX, {"position 12", "12 rows"});
}

}  // namespace
}  // namespace shapejit::conformance
