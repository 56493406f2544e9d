// The matrix product, blocked for registers and caches. For a stretch of the
// contraction, a block of the right factor lies in the second-level cache as
// panels, and strips of the left one pass over it. Each is read where it lies
// if it can be.
//
// A stretch is summed in order, and then added to those before it.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATRIX_MATRIX_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATRIX_MATRIX_H_

#include "templates/cpu/memory.h"
#include "templates/cpu/product/decode.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/product/pack.h"
#include "templates/cpu/product/register_tile.h"
#include "templates/cpu/product/strip.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

static_assert(kMatmulColumnGranule % kTileColumns<float> == 0);

// With a Format of void, the right factor has strides or is panels of totals.
template <typename C, typename Factor, typename Format>
class StretchMultiplier {
 public:
  SJ_INLINE explicit StretchMultiplier(const MatrixMatrixJob& job)
      : job_(job), args_(*job.args) {}

  SJ_INLINE void Run() {
    Product product;
    product.length = PaddedLength<Factor>(job_.length);
    product.columns = job_.columns;
    product.adds = job_.adds;
    const Strip<Left> source = SourceStrip();
    const bool reads_in_place = ChooseStrip(source, product);
    const bool sums_in_place = ChooseTotals(product);
    const bool is_last = job_.store != nullptr;
    product.results = job_.results;
    product.result_count = is_last || sums_in_place ? job_.result_count : 0;
    if (!kSame<Format, void> || args_.packed) {
      UsePacked(product);
    } else if constexpr (kSame<Format, void>) {
      Pack(product);
    }
    if (job_.next_right != nullptr) {
      PrefetchPacked(product);
    } else {
      PrefetchLeft(source, product);
    }
    const int panels_exponent = PanelsExponent(product);

    const int64_t left_pitch = args_.tensors[kMatmulLeft].row;
    for (product.top = 0; product.top < job_.rows;) {
      const int64_t top = product.top;
      const int64_t rows = StripHeight(job_.rows - top);
      if (!reads_in_place) {
        PackLeft<C>(job_,
                    static_cast<const Left*>(job_.left) + top * left_pitch,
                    rows, strip_, kStretch);
      }
      if constexpr (kStep == 1) {
        MultiplyStrip(rows, product);
      } else {
        MultiplyPairs(rows, panels_exponent, product);
      }
      if (is_last && !sums_in_place) {
        job_.store(job_.context, {top, top + rows}, product.totals);
      }
      if (reads_in_place) product.strip.data += rows * left_pitch;
      // The totals of a lone stretch need not outlast their strip.
      if (sums_in_place || product.adds || !is_last) {
        product.totals += rows * product.totals_pitch;
      }
      product.ahead.address += rows * product.ahead.row_step;
      product.top += rows;
    }
  }

 private:
  using Left = typename C::Left;
  using Total = MatmulTotal<C>;
  using Product = StripProduct<Factor, Total>;
  static constexpr int kWidth = kPanelColumns<Total>;
  static constexpr int kStep = Product::kStep;
  static constexpr int kStretch = kMatmulStretchBytes / sizeof(Total);

  // For MultiplyPairs.
  static SJ_INLINE int PanelsExponent(const Product& product) {
    int least = 0xff;
    if constexpr (kStep > 1) {
      const char* panel = product.panels;
      for (int64_t j = 0; j < product.columns; j += kWidth) {
        least = Min(least, LeastExponent(reinterpret_cast<const Factor*>(panel),
                                         product.length * kWidth));
        panel += product.panel_bytes;
      }
    }
    return least;
  }

  // It has no data if the rows are not in runs.
  SJ_INLINE Strip<Left> SourceStrip() const {
    const Matrices& strides = args_.tensors[kMatmulLeft];
    if (strides.column != 1) return {};
    return {.data = static_cast<const Left*>(job_.left),
            .pitch = strides.row,
            .first_run = job_.first_run,
            .run = args_.depth,
            .gap = strides.term - args_.depth};
  }

  // Returns whether the tiles read `source` itself, and not a packed copy.
  SJ_INLINE bool ChooseStrip(const Strip<Left>& source,
                             Product& product) const {
    if constexpr (kSame<Left, Factor>) {
      if (source.data != nullptr && source.run % kStep == 0) {
        product.strip = source;
        return true;
      }
    }
    product.strip = {strip_, kStretch, product.length};
    return false;
  }

  // Returns whether the tiles write the output itself, and not a buffer.
  SJ_INLINE bool ChooseTotals(Product& product) const {
    const bool in_place =
        job_.output != nullptr && job_.columns % kTileColumns<Total> == 0;
    product.totals = static_cast<Total*>(in_place ? job_.output : job_.sums);
    product.totals_pitch =
        in_place ? args_.tensors[kMatmulOutput].row : args_.block_columns;
    return in_place;
  }

  SJ_INLINE void Pack(Product& product) const {
    PackRight<C>(job_, static_cast<Factor*>(job_.panels));
    product.panels = static_cast<const char*>(job_.panels);
    product.panel_bytes = product.length / kStep * kPanelBytes;
  }

  // Tiles read their own form in place, and any other from a decoded copy.
  SJ_INLINE void UsePacked(Product& product) const {
    const char* from = static_cast<const char*>(job_.right);
    if constexpr (kSame<Format, void> || kStep > 1) {
      static_assert(kSame<Format, void> || kSame<Format, BFloat16PairBlock>);
      product.panels = from;
      product.panel_bytes = job_.panel_bytes;
    } else {
      const int64_t blocks = job_.stretch_bytes / sizeof(Format);
      const int64_t positions = blocks * Format::kPositions;
      product.panels = static_cast<const char*>(job_.panels);
      product.panel_bytes = positions * kPanelBytes;
      for (int64_t j = 0; j < job_.columns; j += kWidth) {
        DecodeBlocks(reinterpret_cast<const Format*>(from), blocks,
                     static_cast<Total*>(job_.panels) + j * positions);
        from += job_.panel_bytes;
      }
    }
  }

  // The strips take turns to prefetch the panels that are to come next.
  SJ_INLINE void PrefetchPacked(Product& product) const {
    const int64_t share = CeilDiv(job_.stretch_bytes, job_.rows);
    product.ahead = {
        .address = reinterpret_cast<uint64_t>(job_.next_right),
        .row_step = share,
        .panel_step = job_.panel_bytes,
        .step = product.StepToCover(share * StripHeight(job_.rows))};
  }

  // Each strip prefetches the next one: for each panel a few rows or, if it has
  // several runs, one of those.
  SJ_INLINE void PrefetchLeft(const Strip<Left>& source,
                              Product& product) const {
    product.ahead = {.address = reinterpret_cast<uint64_t>(product.panels)};
    if (source.data == nullptr) return;
    constexpr int64_t kBytes = sizeof(Left);
    const int64_t pitch = source.pitch * kBytes;
    const bool by_runs = source.first_run < job_.length;
    const int64_t rows =
        by_runs ? kStripRows
                : CeilDiv<int64_t>(kStripRows,
                                   CeilDiv<int64_t>(product.columns, kWidth));
    product.ahead = {
        .address = reinterpret_cast<uint64_t>(source.data) + kStripRows * pitch,
        .row_step = pitch,
        .panel_step =
            by_runs ? (source.run + source.gap) * kBytes : rows * pitch,
        .step =
            product.StepToCover(rows * Min(source.run, job_.length) * kBytes)};
  }

  const MatrixMatrixJob& job_;
  const MatmulArgs& args_;
  alignas(kLineBytes) Factor strip_[kStripRows * kStretch];
};

template <typename C, typename Factor = MatmulFactor<C>>
SJ_OUTLINE void MatrixMatrix(const MatrixMatrixJob& job, Task /*task*/) {
  StretchMultiplier<C, Factor, void>(job).Run();
}

template <typename C, typename Factor = MatmulFactor<C>>
SJ_OUTLINE void PackedMatrixMatrix(const MatrixMatrixJob& job, Task /*task*/) {
  StretchMultiplier<C, Factor, typename C::Format>(job).Run();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATRIX_MATRIX_H_
