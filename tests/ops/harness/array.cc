#include "tests/ops/harness/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <sstream>
#include <utility>

namespace shapejit::conformance {
namespace {

static_assert(std::endian::native == std::endian::little);

// The format of f16 or of bf16.
class NarrowFloat {
 public:
  explicit NarrowFloat(DType dtype)
      : fraction_bits_(dtype == kF16 ? 10 : 7),
        min_exponent_(dtype == kF16 ? -14 : -126),
        infinity_(0x7fff >> fraction_bits_ << fraction_bits_) {}

  Number Decode(uint64_t bits) const {
    const int rest = static_cast<int>(bits & 0x7fff);
    const int binade = std::max((rest >> fraction_bits_) - 1, 0);
    Number magnitude = std::ldexp(rest - (binade << fraction_bits_),
                                  min_exponent_ + binade - fraction_bits_);
    if (rest >= infinity_) magnitude = rest == infinity_ ? kInf : kNan;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  uint64_t Encode(Number value) const {
    const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return 0x7fff;
    if (std::isinf(value)) return sign | infinity_;
    const int exponent = std::max(std::ilogb(value), min_exponent_);
    // A significand that rounds up to 2 carries into the exponent.
    const int64_t rest =
        ((exponent - min_exponent_) << fraction_bits_) +
        std::llrint(std::ldexp(std::abs(value), fraction_bits_ - exponent));
    return sign | std::min<int64_t>(rest, infinity_);
  }

 private:
  int fraction_bits_;
  int min_exponent_;
  int infinity_;
};

bool Matches(Number actual, Number expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (actual != expected) {
    return std::abs(actual - expected) <= tolerance.absolute;
  }
  return tolerance.either_zero ||
         std::signbit(actual) == std::signbit(expected);
}

}  // namespace

std::string NameOf(DType dtype) {
  if (dtype == kBool) return "bool";
  if (dtype == kBF16) return "bf16";
  if (dtype == kU8) return "u8";
  return (IsFloat(dtype) ? "f" : "i") + std::to_string(dtype.bits);
}

bool IsFloat(DType dtype) {
  return dtype.code == SJ_FLOAT || dtype.code == SJ_BFLOAT;
}

int64_t CountOf(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Shape BroadcastShape(Shape a, const Shape& b) {
  if (a.size() < b.size()) a.insert(a.begin(), b.size() - a.size(), 1);
  for (int64_t d = 1; d <= std::ssize(b); ++d) {
    if (a.end()[-d] == 1) a.end()[-d] = b.end()[-d];
  }
  return a;
}

Shape RowMajorStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 1;) {
    strides[d - 1] = strides[d] * shape[d];
  }
  return strides;
}

std::vector<int64_t> Offsets(const Shape& shape, const Shape& strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t d = 0; d < shape.size(); ++d) {
    std::vector<int64_t> longer;
    longer.reserve(offsets.size() * shape[d]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[d]; ++i) {
        longer.push_back(offset + i * strides[d]);
      }
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Array::Array(DType dtype, Shape shape, const std::vector<Number>& values)
    : dtype_(dtype),
      shape_(std::move(shape)),
      bytes_(CountOf(shape_) * SizeOf(dtype)) {
  const int64_t given = std::min(size(), std::ssize(values));
  for (int64_t i = 0; i < given; ++i) Set(i, values[i]);
  for (size_t done = given * SizeOf(dtype); done < bytes_.size(); done *= 2) {
    std::memcpy(data() + done, data(), std::min(done, bytes_.size() - done));
  }
}

std::string Array::Type() const {
  std::string text = NameOf(dtype_) + "[";
  for (int d = 0; d < rank(); ++d) {
    text += (d == 0 ? "" : ",") + std::to_string(shape_[d]);
  }
  return text + "]";
}

Number Array::operator[](int64_t i) const {
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes_.at(i * SizeOf(dtype_)), SizeOf(dtype_));
  if (dtype_ == kF64) return std::bit_cast<double>(bits);
  if (dtype_ == kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (IsFloat(dtype_)) return NarrowFloat(dtype_).Decode(bits);
  if (dtype_.code != SJ_INT) return bits;
  const int unused = 64 - dtype_.bits;
  return static_cast<int64_t>(bits << unused) >> unused;
}

void Array::Set(int64_t i, Number value) {
  if (dtype_ == kF64) {
    SetBits(i, std::bit_cast<uint64_t>(static_cast<double>(value)));
  } else if (dtype_ == kF32) {
    SetBits(i, std::bit_cast<uint32_t>(static_cast<float>(value)));
  } else if (IsFloat(dtype_)) {
    SetBits(i, NarrowFloat(dtype_).Encode(value));
  } else if (dtype_ == kBool) {
    SetBits(i, value != 0 ? 1 : 0);
  } else {
    SetBits(i, static_cast<int64_t>(value));
  }
}

void Array::SetBits(int64_t i, uint64_t bits) {
  std::memcpy(&bytes_.at(i * SizeOf(dtype_)), &bits, SizeOf(dtype_));
}

Array Array::Cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  Array result(dtype, shape_);
  for (int64_t i = 0; i < size(); ++i) result.Set(i, (*this)[i]);
  return result;
}

Array Array::Expand(const Shape& shape) const {
  if (shape == shape_) return *this;
  Shape strides = RowMajorStrides(shape_);
  for (int d = 0; d < rank(); ++d) {
    if (shape_[d] == 1) strides[d] = 0;
  }
  strides.insert(strides.begin(), shape.size() - shape_.size(), 0);
  return Gather(shape, strides);
}

Array Array::Gather(const Shape& shape, const Shape& strides) const {
  Array result(dtype_, shape);
  const int64_t width = SizeOf(dtype_);
  uint8_t* to = result.data();
  for (const int64_t offset : Offsets(shape, strides)) {
    to = std::copy_n(&bytes_.at(offset * width), width, to);
  }
  return result;
}

std::string Difference(const Array& actual, const Array& expected,
                       Tolerance tolerance) {
  if (actual.Type() != expected.Type()) {
    return "the type is " + actual.Type() + ", not " + expected.Type();
  }
  if (actual.bytes() == expected.bytes()) return "";
  constexpr int kMostShown = 5;
  std::ostringstream text;
  text.precision(std::numeric_limits<Number>::digits10 + 1);
  int64_t wrong = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (Matches(actual[i], expected[i], tolerance)) continue;
    if (++wrong > kMostShown) continue;
    text << "element " << i << " is " << actual[i] << ", not " << expected[i]
         << "; ";
  }
  if (wrong != 0) text << wrong << " of " << actual.Type() << " are wrong";
  return text.str();
}

}  // namespace shapejit::conformance
