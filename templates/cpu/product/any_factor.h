// Reads a factor for the kernels that may be given a product's transpose, in
// which the two have changed places and types.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_ANY_FACTOR_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_ANY_FACTOR_H_

#include "templates/cpu/lanes.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/product/pack.h"

namespace sj::kernel {

// Elements of the type Left or Right, in a product of the type Product.
template <typename Product, typename Left, typename Right = Left>
class AnyFactor {
 public:
  static SJ_INLINE AnyFactor LeftOf(const ProductJob& job) {
    return {job.left, !job.args->transposed};
  }
  static SJ_INLINE AnyFactor RightOf(const ProductJob& job) {
    return {job.right, job.args->transposed};
  }

  SJ_INLINE AnyFactor operator+(int64_t offset) const {
    if (IsLeft()) return {As<Left>() + offset, true};
    return {As<Right>() + offset, false};
  }

  // Whether its elements are as good as their conversions to T, which is the
  // type of the product or of its totals.
  template <typename T>
  SJ_INLINE bool LiesAs() const {
    return sizeof(T) == sizeof(Product) &&
           (IsLeft() ? kSame<Left, Product> : kSame<Right, Product>);
  }

  template <typename T>
  SJ_INLINE const T* As() const {
    return static_cast<const T*>(data_);
  }

  template <typename T>
  SJ_INLINE void Copy(Spacing spacing, int64_t rows, int64_t columns, T* to,
                      int64_t pitch) const {
    const auto copy = [&](const auto* from) {
      PackRectangle<Product>(from, spacing.row, spacing.column, rows, columns,
                             to, pitch);
    };
    IsLeft() ? copy(As<Left>()) : copy(As<Right>());
  }

  // Lines where they lie if they can be read there, or else copied to `room`.
  template <typename T>
  SJ_INLINE Lines<const T> Fetch(Spacing spacing, int64_t count, int64_t length,
                                 T* room) const {
    if (spacing.column == 1 && LiesAs<T>()) return {As<T>(), spacing.row};
    Copy(spacing, count, length, room, length);
    return {room, length};
  }

 private:
  SJ_INLINE AnyFactor(const void* data, bool is_left)
      : data_(data), is_left_(is_left) {}

  SJ_INLINE bool IsLeft() const { return kSame<Left, Right> || is_left_; }

  const void* data_;
  bool is_left_;
};

// The rows of one item's left factor, as totals.
template <typename Total, typename Factor>
SJ_INLINE Lines<const Total> FetchVectors(const MatrixVectorJob& job,
                                          int64_t item) {
  const Matrices& strides = job.args->tensors[kMatmulLeft];
  const Factor left = Factor::LeftOf(job) + item * strides.batch[0];
  const Spacing spacing = {strides.row, strides.column};
  auto* const room = static_cast<Total*>(job.vectors);
  if (job.rows <= 2 || job.columns < 64) {
    return left.Fetch(spacing, job.rows, job.length, room);
  }
  // Rows that are a power of two apart would fight for the same cache sets.
  constexpr int64_t kHalf = kThinPadding / 2;
  const int64_t pitch =
      (job.length + kHalf - 1) / kThinPadding * kThinPadding + kHalf;
  left.Copy(spacing, job.rows, job.length, room, pitch);
  return {room, pitch};
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_ANY_FACTOR_H_
