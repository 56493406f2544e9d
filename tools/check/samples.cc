#include "tools/check/samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "ops/core/argument.h"

namespace sj {
namespace {

double FloatAt(const HostArray& array, size_t offset) {
  uint64_t bits = 0;
  std::memcpy(&bits, &array.bytes()[offset], SizeOf(array.dtype()));
  return std::get<double>(DecodeScalar(bits, array.dtype()));
}

// As a share of the largest element. Narrow floats are rounded a few times, and
// the others at each step of a sum.
double ToleranceOf(DType dtype) {
  return std::ldexp(SizeOf(dtype) == 2 ? 4 : 256, -TraitsOf(dtype).digits);
}

}  // namespace

void FillAtRandom(const HostArray& array, int64_t index_limit,
                  std::mt19937& random) {
  const DType dtype = array.dtype();
  // A large array repeats its start, which is quicker than drawing it all.
  const absl::Span<char> all = array.bytes();
  const size_t drawn = std::min(all.size(), size_t{1} << 20);
  for (size_t offset = 0; offset < drawn; offset += SizeOf(dtype)) {
    uint64_t bits = random();
    if (KindOf(dtype) == DTypeKind::kFloat) {
      bits = EncodeScalar(std::ldexp(bits, -31) - 1, dtype).value();
    } else if (kIndexDTypes.Contains(dtype)) {
      bits %= index_limit;
    } else if (dtype == DType::kBool) {
      bits %= 2;
    }
    std::memcpy(&all[offset], &bits, SizeOf(dtype));
  }
  for (size_t offset = drawn; offset < all.size(); offset += drawn) {
    std::memcpy(&all[offset], all.data(), std::min(drawn, all.size() - offset));
  }
}

double Disagreement(const HostArray& actual, const HostArray& expected) {
  constexpr double kUtter = std::numeric_limits<double>::infinity();
  const DType dtype = expected.dtype();
  if (KindOf(dtype) != DTypeKind::kFloat) {
    return actual.bytes() == expected.bytes() ? 0 : kUtter;
  }
  double scale = std::numeric_limits<double>::min();
  double difference = 0;
  for (size_t offset = 0; offset < expected.bytes().size();
       offset += SizeOf(dtype)) {
    const double ours = FloatAt(actual, offset);
    const double theirs = FloatAt(expected, offset);
    if (std::isfinite(ours) && std::isfinite(theirs)) {
      scale = std::max(scale, std::abs(theirs));
      difference = std::max(difference, std::abs(ours - theirs));
    } else if (ours != theirs && !(std::isnan(ours) && std::isnan(theirs))) {
      return kUtter;
    }
  }
  return difference / scale / ToleranceOf(dtype);
}

}  // namespace sj
