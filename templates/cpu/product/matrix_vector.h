// The matrix product for a left factor of a few rows, which are the vectors of
// hands.h. Each element of the right factor is used so few times that packing
// it would cost more than the product.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATRIX_VECTOR_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATRIX_VECTOR_H_

#include "templates/cpu/product/any_factor.h"
#include "templates/cpu/product/hands.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
class VectorMultiplier {
 public:
  SJ_INLINE explicit VectorMultiplier(const MatrixVectorJob& job)
      : job_(job),
        args_(*job.args),
        left_(args_.tensors[kMatmulLeft]),
        right_(args_.tensors[kMatmulRight]) {}

  SJ_INLINE void Run() const {
    if (args_.lone_sums || (args_.rows == 1 && args_.columns == 1)) {
      return SumPairs();
    }
    for (int64_t item = 0; item < job_.items; ++item) SumItem(item);
  }

 private:
  using Total = MatmulTotal<C>;
  using Product = typename C::Product;
  using Factor = AnyFactor<Product, typename C::Left, typename C::Right>;
  // What the inner loops read a matrix as.
  using Element =
      Choose<sizeof(Product) < sizeof(Total) && kWidensInLanes<Product>,
             Product, Total>;

  static SJ_INLINE bool Lies(Factor factor, int64_t step) {
    return step == 1 && factor.template LiesAs<Element>();
  }

  SJ_INLINE Total* Sums() const { return static_cast<Total*>(job_.sums); }

  // For DotLines: the next four, or later ones if those are too near.
  SJ_INLINE int64_t Lead() const {
    if (!args_.prefetches) return 0;
    return job_.length * sizeof(Element) < 512 ? 16 : 4;
  }

  SJ_INLINE Lines<const Element> Fetch(Factor factor, Spacing spacing,
                                       int64_t first, int64_t count,
                                       void* room) const {
    return (factor + first * spacing.row)
        .Fetch(spacing, count, job_.length, static_cast<Element*>(room));
  }

  // Makes a dot product for each item.
  SJ_INLINE void SumPairs() const {
    const Factor left = Factor::LeftOf(job_);
    const Factor right = Factor::RightOf(job_);
    const bool lie = Lies(left, left_.column) && Lies(right, right_.row);
    const int64_t most = lie ? job_.items : kThinCopiedLines;
    for (int64_t j = 0; j < job_.items; j += most) {
      const int64_t count = Min(most, job_.items - j);
      const auto a =
          Fetch(left, {left_.batch[0], left_.column}, j, count, job_.vectors);
      const auto b =
          Fetch(right, {right_.batch[0], right_.row}, j, count, job_.lines);
      if (args_.lone_sums) {
        for (int64_t i = 0; i < count; ++i) {
          Sums()[j + i] = LoneDot<Total>(a[i], b[i], job_.length);
        }
      } else {
        DotLines<1, /*kPaired=*/true, Total>(a, b, count, job_.length, Lead(),
                                             {Sums() + j, 0});
      }
    }
  }

  SJ_INLINE void SumItem(int64_t item) const {
    const int64_t rows = job_.rows;
    const int64_t columns = job_.columns;
    const int64_t length = job_.length;
    Total* const sums = Sums() + item * rows * columns;
    const Lines<const Total> vectors = FetchVectors<Total, Factor>(job_, item);
    const Factor right = Factor::RightOf(job_) + item * right_.batch[0];
    if (columns >= kTileColumns<Total> && Lies(right, right_.column)) {
      // In a few rows, there is nothing far enough ahead.
      return WeighRows<Total, Element>(
          vectors, rows, {right.template As<Element>(), right_.row}, length,
          columns, args_.prefetches && length > 256,
          static_cast<Total*>(job_.hands), {sums, columns});
    }
    const int64_t most = Lies(right, right_.row) ? columns : kThinCopiedLines;
    for (int64_t j = 0; j < columns; j += most) {
      const int64_t count = Min(most, columns - j);
      DotLines(vectors, rows,
               Fetch(right, {right_.column, right_.row}, j, count, job_.lines),
               count, length, Lead(), {sums + j, columns});
    }
  }

  const MatrixVectorJob& job_;
  const MatmulArgs& args_;
  const Matrices& left_;
  const Matrices& right_;
};

template <typename C>
SJ_OUTLINE void MatrixVector(const MatrixVectorJob& job, Task /*task*/) {
  VectorMultiplier<C>(job).Run();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATRIX_VECTOR_H_
