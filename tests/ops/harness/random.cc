#include "tests/ops/harness/random.h"

#include <array>
#include <cmath>

namespace shapejit::conformance {

std::vector<Number> EdgeValues(DType dtype) {
  if (dtype == kBool) return {0, 1};
  if (dtype == kU8) return {0, 1, 2, 127, 128, 255};
  if (!IsFloat(dtype)) {
    const Number limit = std::ldexp(Number{1}, dtype.bits - 1);
    return {0, 1, -1, 2, -2, limit - 1, 1 - limit, -limit};
  }
  // The largest finite value is one step below infinity.
  Array ends(dtype, {2}, {kInf});
  uint64_t infinity = 0;
  for (int64_t i = 0; i < SizeOf(dtype); ++i) {
    infinity |= uint64_t{ends.bytes()[i]} << (8 * i);
  }
  ends.SetBits(0, infinity - 1);
  ends.SetBits(1, 1);
  return {0,    -0.0,  1,       -1,       0.5,     3,       kNan,
          kInf, -kInf, ends[0], -ends[0], ends[1], -ends[1]};
}

Shape Random::ShapeOfRank(int64_t rank, int64_t largest_size) {
  Shape shape(rank);
  for (int64_t& size : shape) size = Between(1, largest_size);
  return shape;
}

Array Random::Integers(DType dtype, const Shape& shape, int64_t low,
                       int64_t high) {
  Array array(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) array.Set(i, Between(low, high));
  return array;
}

Array Random::Among(DType dtype, const Shape& shape,
                    const std::vector<Number>& values) {
  Array array(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    array.Set(i, values[engine_() % values.size()]);
  }
  return array;
}

Array Random::Fractions(DType dtype, const Shape& shape) {
  Array array(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    array.Set(i, static_cast<int64_t>(engine_()) * 0x1p-63L);
  }
  return array;
}

Array Random::Anything(DType dtype, const Shape& shape) {
  Array array = Among(dtype, shape, EdgeValues(dtype));
  if (dtype == kBool) return array;
  for (int64_t i = 0; i < array.size(); ++i) {
    if (OneIn(2)) {
      array.Set(i, Between(-1000, 1000) / Number{10});
    } else if (!OneIn(4)) {
      array.SetBits(i, engine_());
    }
  }
  return array;
}

Array Random::Addends(DType dtype, const Shape& shape) {
  if (!IsFloat(dtype)) return Anything(dtype, shape);
  Array array(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    array.Set(i, Between(-32, 32) / Number{4});
  }
  return array;
}

Array Random::WithSpecials(Array array) {
  if (!IsFloat(array.dtype())) return array;
  constexpr std::array<Number, 4> kSpecials = {kNan, kInf, -kInf, -0.0};
  for (int64_t i = 0; i < array.size(); ++i) {
    if (OneIn(24)) array.Set(i, kSpecials[Between(0, 3)]);
  }
  return array;
}

}  // namespace shapejit::conformance
