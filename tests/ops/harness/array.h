// Host arrays of any dtype, for references to compute with. Nothing here shares
// code with the library, so a wrong conversion there cannot hide.

#ifndef SHAPEJIT_TESTS_OPS_HARNESS_ARRAY_H_
#define SHAPEJIT_TESTS_OPS_HARNESS_ARRAY_H_

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "shapejit/shapejit.hpp"

namespace shapejit::conformance {

// Holds every value of every dtype exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);
inline constexpr Number kInf = std::numeric_limits<Number>::infinity();
inline constexpr Number kNan = std::numeric_limits<Number>::quiet_NaN();

using Shape = std::vector<int64_t>;

inline const std::vector<DType> kIntegers = {kU8, kI8, kI16, kI32, kI64};
inline const std::vector<DType> kNumbers = {kU8,  kI8,   kI16, kI32, kI64,
                                            kF16, kBF16, kF32, kF64};
inline const std::vector<DType> kAllDTypes = {kBool, kU8,  kI8,   kI16, kI32,
                                              kI64,  kF16, kBF16, kF32, kF64};

std::string NameOf(DType dtype);
bool IsFloat(DType dtype);
inline int64_t SizeOf(DType dtype) { return dtype.bits / 8; }

int64_t CountOf(const Shape& shape);
// Of two shapes that are compatible.
Shape BroadcastShape(Shape a, const Shape& b);
Shape RowMajorStrides(const Shape& shape);
// The offset of each element, in row-major order.
std::vector<int64_t> Offsets(const Shape& shape, const Shape& strides);

// Row-major contiguous.
class Array {
 public:
  // `values` are repeated for as long as it takes to fill the shape.
  Array(DType dtype, Shape shape, const std::vector<Number>& values = {0});

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return std::ssize(bytes_) / SizeOf(dtype_); }
  const std::vector<uint8_t>& bytes() const { return bytes_; }
  uint8_t* data() { return bytes_.data(); }
  // As in "f32[2,3]".
  std::string Type() const;

  Number operator[](int64_t i) const;
  // Floats round to nearest even. Integers wrap.
  void Set(int64_t i, Number value);
  void SetBits(int64_t i, uint64_t bits);

  Array Cast(DType dtype) const;
  // Broadcasts as NumPy does.
  Array Expand(const Shape& shape) const;
  // The elements that `strides` lead to from the first.
  Array Gather(const Shape& shape, const Shape& strides) const;

 private:
  DType dtype_;
  Shape shape_;
  std::vector<uint8_t> bytes_;
};

inline Array Vector(DType dtype, const std::vector<Number>& values) {
  return {dtype, {std::ssize(values)}, values};
}

// By default elements must be equal, with the same sign, or both NaN.
struct Tolerance {
  bool either_zero = false;
  Number absolute = 0;
};

// Says how the arrays differ. Empty if they do not.
std::string Difference(const Array& actual, const Array& expected,
                       Tolerance tolerance = {});

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_HARNESS_ARRAY_H_
