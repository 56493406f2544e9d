#ifndef SHAPEJIT_TESTS_OPS_HARNESS_RANDOM_H_
#define SHAPEJIT_TESTS_OPS_HARNESS_RANDOM_H_

#include <cstdint>
#include <random>
#include <vector>

#include "tests/ops/harness/array.h"

namespace shapejit::conformance {

// The limits of a dtype and the values round zero; for floats, also NaN, the
// infinities, -0 and the smallest subnormal.
std::vector<Number> EdgeValues(DType dtype);

// Draws inputs. A seed gives the same ones with any standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool OneIn(int64_t n) { return Between(1, n) == 1; }

  Shape ShapeOfRank(int64_t rank, int64_t largest_size);

  Array Integers(DType dtype, const Shape& shape, int64_t low, int64_t high);
  Array Among(DType dtype, const Shape& shape,
              const std::vector<Number>& values);
  // Uniform in -1..1, with all the digits that the dtype has.
  Array Fractions(DType dtype, const Shape& shape);
  // A mixture of edge values, everyday values and arbitrary bits.
  Array Anything(DType dtype, const Shape& shape);

  // Float sums of up to 2^19 of these are exact in f32, so the order in which a
  // device adds them needs no tolerance. Integers are Anything.
  Array Addends(DType dtype, const Shape& shape);
  // Replaces a few elements of a float array with NaN, infinities and -0.
  Array WithSpecials(Array array);

 private:
  std::mt19937_64 engine_;
};

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_HARNESS_RANDOM_H_
