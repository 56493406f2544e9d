// The matrix product for a left factor of a few rows, which are the vectors of
// matmul_hands.h. Each element of the right factor is used so few times that
// packing it would cost more than the product.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_THIN_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_THIN_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/product/hands.h"
#include "templates/cpu/product/pack.h"
#include "templates/cpu/product/panel.h"
#include "templates/cpu/product/store.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Computes blocks of the output, with one task's buffers.
template <typename C>
class ThinMultiplier {
 public:
  SJ_INLINE ThinMultiplier(const MatmulArgs& args, int64_t task)
      : args_(args),
        left_(args.tensors[kMatmulLeft]),
        right_(args.tensors[kMatmulRight]),
        stretches_(args.depth) {
    Total* buffer = static_cast<Total*>(args.buffers) + task * args.buffer_size;
    const ThinBuffer<int64_t> places = {
        .sums =
            WholeLines(args.block_items * args.block_rows * args.block_columns),
        .positions = Min<int64_t>(args.depth, kThinMostDepth)};
    totals_ = reinterpret_cast<LongTotal<Total>*>(buffer);
    sums_ = buffer + places.Sums();
    vectors_ = buffer + places.Vectors();
    lines_ = reinterpret_cast<Element*>(buffer + places.Lines());
    hands_ = buffer + places.Hands();
  }

  SJ_INLINE void Compute(const MatmulBlock<C>& block) {
    const int64_t size = block.rows.size() * block.columns.size();
    const int64_t count = block.items * size;

    const Interval share = Task{block.part, args_.parts}.Share(
        args_.length / args_.depth * stretches_.count);
    const auto left = Factor::template Of<kMatmulLeft>(args_, block.item,
                                                       block.rows.begin, 0);
    const auto right = Factor::template Of<kMatmulRight>(args_, block.item, 0,
                                                         block.columns.begin);
    int64_t term = share.begin / stretches_.count;
    int64_t index = share.begin % stretches_.count;
    for (int64_t done = 0; done < share.size(); ++done) {
      const int64_t first = index * stretches_.length;
      const bool ends_term = ++index == stretches_.count;
      const Stretch stretch = {
          .left = left + (term * left_.term + first * left_.column),
          .right = right + (term * right_.term + first * right_.row),
          .first = first,
          .length = ends_term ? args_.depth - first : stretches_.length};
      if (args_.lone_sums || (args_.rows == 1 && args_.columns == 1)) {
        SumPairs(stretch, block.items);
      } else {
        for (int64_t i = 0; i < block.items; ++i) {
          SumItem(block, stretch, i, {sums_ + i * size, block.columns.size()});
        }
      }
      if (share.size() > 1) AddToLongTotals(sums_, count, done == 0, totals_);
      if (ends_term) {
        ++term;
        index = 0;
      }
    }
    if (share.size() > 1) RoundLongTotals(totals_, count, sums_);
    StoreSums(args_, block, block.rows, sums_, block.columns.size());
  }

 private:
  using Total = MatmulTotal<C>;
  using Product = typename C::Product;
  using Factor = AnyFactor<C>;
  // What the inner loops read a matrix as.
  using Element =
      Choose<sizeof(Product) < sizeof(Total) && kWidensInLanes<Product>,
             Product, Total>;
  static constexpr int kWidth = kTileColumns<Total>;

  struct Stretch {
    Factor left;
    Factor right;
    int64_t first;  // In its term.
    int64_t length;
  };

  static SJ_INLINE int64_t WholeLines(int64_t sums) {
    return CeilDiv<int64_t>(sums, 16) * 16;
  }

  // Lines where they lie if they can be read there, or else copied to `room`.
  template <typename T>
  static SJ_INLINE Lines<const T> Fetch(Factor factor, Spacing spacing,
                                        int64_t count, int64_t length,
                                        T* room) {
    if (Lies<T>(factor, spacing.column)) {
      return {factor.template As<T>(), spacing.row};
    }
    factor.Copy(spacing, count, length, room, length);
    return {room, length};
  }

  template <typename T>
  static SJ_INLINE bool Lies(Factor factor, int64_t step) {
    return step == 1 && factor.template LiesAs<T>();
  }

  // For DotLines: the next four, or later ones if those are too near.
  SJ_INLINE int64_t Lead(int64_t length) const {
    if (!args_.prefetches) return 0;
    return length * sizeof(Element) < 512 ? 16 : 4;
  }

  // Makes a dot product for each of `count` items.
  SJ_INLINE void SumPairs(const Stretch& stretch, int64_t count) const {
    const bool lie = Lies<Element>(stretch.left, left_.column) &&
                     Lies<Element>(stretch.right, right_.row);
    const int64_t most = lie ? count : kThinCopiedLines;
    for (int64_t j = 0; j < count; j += most) {
      const int64_t lines = Min(most, count - j);
      const auto left = Fetch(
          stretch.left + j * left_.batch[0], {left_.batch[0], left_.column},
          lines, stretch.length, reinterpret_cast<Element*>(vectors_));
      const auto right =
          Fetch(stretch.right + j * right_.batch[0],
                {right_.batch[0], right_.row}, lines, stretch.length, lines_);
      if (args_.lone_sums) {
        *sums_ = LoneDot<Total>(left.data, right.data, stretch.length);
      } else {
        DotLines<1, /*kPaired=*/true, Total>(left, right, lines, stretch.length,
                                             Lead(stretch.length),
                                             {sums_ + j, 0});
      }
    }
  }

  SJ_INLINE Lines<const Total> Vectors(Factor left, int64_t rows,
                                       int64_t length, int64_t uses) const {
    const Spacing spacing = {left_.row, left_.column};
    if (rows <= 2 || uses < 64)
      return Fetch(left, spacing, rows, length, vectors_);
    // Rows that are a power of two apart would fight for the same cache sets.
    constexpr int64_t kHalf = kThinPadding / 2;
    const int64_t pitch =
        (length + kHalf - 1) / kThinPadding * kThinPadding + kHalf;
    left.Copy(spacing, rows, length, vectors_, pitch);
    return {vectors_, pitch};
  }

  SJ_INLINE void SumItem(const MatmulBlock<C>& block, const Stretch& stretch,
                         int64_t item, Lines<Total> sums) const {
    const int64_t rows = block.rows.size();
    const int64_t columns = block.columns.size();
    const int64_t length = stretch.length;
    const Lines<const Total> vectors =
        Vectors(stretch.left + item * left_.batch[0], rows, length, columns);
    if constexpr (!kSame<typename C::Format, void>) {
      using Block = typename C::Format;
      for (int64_t j = 0; j < columns; j += Block::kColumns) {
        WeighPanel(
            vectors, rows,
            PanelOf<Block>(right_.data, args_.length, block.columns.begin + j) +
                stretch.first / Block::kPositions,
            length, Min<int64_t>(Block::kColumns, columns - j), hands_,
            {sums.data + j, sums.pitch});
      }
      return;
    }
    const Factor right = stretch.right + item * right_.batch[0];
    if (columns >= kWidth && Lies<Element>(right, right_.column)) {
      // In a few rows, there is nothing far enough ahead.
      return WeighRows<Total, Element>(
          vectors, rows, {right.template As<Element>(), right_.row}, length,
          columns, args_.prefetches && length > 256, hands_, sums);
    }
    const int64_t most =
        Lies<Element>(right, right_.row) ? columns : kThinCopiedLines;
    for (int64_t j = 0; j < columns; j += most) {
      const int64_t lines = Min(most, columns - j);
      DotLines(vectors, rows,
               Fetch(right + j * right_.column, {right_.column, right_.row},
                     lines, length, lines_),
               lines, length, Lead(length), {sums.data + j, sums.pitch});
    }
  }

  const MatmulArgs& args_;
  const Matrices& left_;
  const Matrices& right_;
  ThinStretches stretches_;
  LongTotal<Total>* totals_;
  Total* sums_;
  Total* vectors_;
  Element* lines_;
  Total* hands_;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_THIN_H_
