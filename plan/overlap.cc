#include "plan/overlap.h"

#include <algorithm>
#include <cstdlib>

namespace sj {
namespace {

// All of a tensor's bytes lie within `width` after `start`, modulo some period.
struct Stripe {
  uint64_t start;
  uint64_t width;
};

Stripe StripeOf(const TensorView& view, uint64_t period) {
  const DimArray strides = view.Strides();
  Stripe stripe = {ExtentOf(view).begin % period,
                   static_cast<uint64_t>(SizeOf(view.dtype))};
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes[d] == 1) continue;
    const uint64_t step = std::abs(strides[d]) * SizeOf(view.dtype);
    stripe.width += step % period * (view.sizes[d] - 1);
  }
  return stripe;
}

bool AreApartModulo(const TensorView& a, const TensorView& b, uint64_t period) {
  const Stripe x = StripeOf(a, period);
  const Stripe y = StripeOf(b, period);
  const uint64_t gap = (y.start + period - x.start) % period;
  return x.width <= gap && gap + y.width <= period;
}

}  // namespace

bool AreInterleaved(const TensorView& a, const TensorView& b) {
  for (const TensorView* view : {&a, &b}) {
    if (view->contiguous()) continue;
    for (int d = 0; d < view->rank; ++d) {
      if (view->sizes[d] == 1 || view->strides[d] == 0) continue;
      if (AreApartModulo(a, b,
                         std::abs(view->strides[d]) * SizeOf(view->dtype))) {
        return true;
      }
    }
  }
  return false;
}

bool AreSameElements(const TensorView& a, const TensorView& b) {
  if (a.data != b.data || SizeOf(a.dtype) != SizeOf(b.dtype)) return false;
  if (a.contiguous() || b.contiguous()) {
    return a.contiguous() && b.contiguous() && a.count == b.count;
  }
  if (a.shape() != b.shape()) return false;
  for (int d = 0; d < a.rank; ++d) {
    if (a.sizes[d] != 1 && a.strides[d] != b.strides[d]) return false;
  }
  return true;
}

bool MayOverlapItself(const TensorView& view) {
  if (view.contiguous()) return false;
  // Each dim must step past all that the dims of smaller stride can reach.
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes[d] == 1) continue;
    int64_t reach = 0;
    for (int other = 0; other < view.rank; ++other) {
      if (other == d || view.sizes[other] == 1) continue;
      const int64_t stride = std::abs(view.strides[other]);
      if (stride <= std::abs(view.strides[d])) {
        reach += stride * (view.sizes[other] - 1);
      }
    }
    if (std::abs(view.strides[d]) <= reach) return true;
  }
  return false;
}

}  // namespace sj
