// The matrix product, blocked for registers and caches. For each stretch of the
// contraction, a block of the right factor lies in the second-level cache as
// packed panels, and strips of the left one pass over it. A strip is read where
// it lies if it can be.
//
// Each stretch is summed in order, and then added to those before it. So the
// bits of a sum do not depend on the blocks, the layouts or the packing.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_BLOCKED_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_BLOCKED_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/product/decode.h"
#include "templates/cpu/product/pack.h"
#include "templates/cpu/product/register_tile.h"
#include "templates/cpu/product/store.h"
#include "templates/cpu/product/strip.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

static_assert(kMatmulColumnGranule % kTileColumns<float> == 0);

template <typename Total>
constexpr int kStretch = kMatmulStretchBytes / sizeof(Total);

// Whether the epilogue does nothing.
template <typename C>
constexpr bool kKeepsProduct = requires { requires C::Epilogue::kSteps == 0; };

// Computes blocks of the output, with one task's buffers.
template <typename C, typename Factor>
class BlockMultiplier {
 public:
  SJ_INLINE BlockMultiplier(const MatmulArgs& args, int64_t task)
      : args_(args),
        totals_(static_cast<Total*>(args.buffers) + task * args.buffer_size),
        panels_(reinterpret_cast<Factor*>(totals_ + BlockSize())),
        task_(task) {}

  SJ_INLINE void Compute(const MatmulBlock<C>& place) {
    const Interval positions =
        Task{place.part, args_.parts}.Share(args_.length, kRoundSteps * kStep);
    const bool has_spans =
        kSame<Total, float> && positions.size() > kMatmulSpan;
    Block block = {place, positions, !has_spans};
    // An empty contraction is one empty stretch.
    int64_t first = positions.begin;
    do {
      if (has_spans && (first - positions.begin) % kMatmulSpan == 0) {
        block.positions = {first, Min(first + kMatmulSpan, positions.end)};
      }
      AddStretch(block, {first, Min(first + kStretch<Total>, positions.end)});
      first += kStretch<Total>;
      if (has_spans && first >= block.positions.end) {
        AddToLongTotals(totals_, BlockSize(),
                        block.positions.begin == positions.begin, Spans());
      }
    } while (first < positions.end);
    if (!has_spans) return;
    RoundLongTotals(Spans(), BlockSize(), totals_);
    StoreSums(args_, place, place.rows, totals_, args_.block_columns);
  }

 private:
  using Left = typename C::Left;
  using Right = typename C::Right;
  using Total = MatmulTotal<C>;
  using Product = StripProduct<Factor, Total>;
  static constexpr int kWidth = kPanelWidth<C>;
  static constexpr int kStep = Product::kStep;

  struct Block : MatmulBlock<C> {
    Interval positions;
    bool stores;  // If false, the sums over those are left in `totals_`.
  };

  SJ_INLINE int64_t BlockSize() const {
    return args_.block_rows * args_.block_columns;
  }

  SJ_INLINE LongTotal<Total>* Spans() const {
    return static_cast<LongTotal<Total>*>(args_.spans) + task_ * BlockSize();
  }

  SJ_INLINE void AddStretch(const Block& block, Interval stretch) {
    const bool is_last = block.stores && stretch.end == block.positions.end;
    const int64_t left_pitch = args_.tensors[kMatmulLeft].row;
    const Left* left =
        block.item.template Element<kMatmulLeft, Left>(block.rows.begin, 0);
    const Strip<Left> source = StripAt(left, stretch);

    Product product;
    product.length = PaddedLength<Factor>(stretch.size());
    product.columns = block.columns.size();
    product.adds = stretch.begin != block.positions.begin;
    const bool reads_in_place = ChooseStrip(source, product);
    const bool sums_in_place = ChooseTotals(block, product);
    product.result_count = 0;
    if (is_last || sums_in_place)
      PrefetchResults(block, product, EpilogueInputs<C>());
    if constexpr (!kSame<typename C::Format, void>) {
      UsePacked<typename C::Format>(block, stretch, product);
    } else {
      Pack(block, stretch, product);
      PrefetchLeft(source, stretch.size(), product);
    }
    const int panels_exponent = PanelsExponent(product);

    for (int64_t top = block.rows.begin; top < block.rows.end;) {
      const Interval rows = {top, top + StripHeight(block.rows.end - top)};
      if (!reads_in_place) {
        PackLeft<C>(args_, left, rows.size(), stretch, strip_, kStretch<Total>);
      }
      if constexpr (kStep == 1) {
        MultiplyStrip(rows.size(), product);
      } else {
        MultiplyPairs(rows.size(), panels_exponent, product);
      }
      if (is_last && !sums_in_place) {
        StoreSums(args_, block, rows, product.totals, args_.block_columns);
      }
      left += rows.size() * left_pitch;
      if (reads_in_place) product.strip.data += rows.size() * left_pitch;
      // The totals of a lone stretch need not outlast their strip.
      if (sums_in_place || product.adds || !is_last) {
        product.totals += rows.size() * product.totals_pitch;
      }
      product.MovePrefetches(rows.size());
      top = rows.end;
    }
  }

  // For MultiplyPairs.
  static SJ_INLINE int PanelsExponent(const Product& product) {
    int least = 0xff;
    if constexpr (kStep > 1) {
      for (int64_t j = 0; j < product.columns; j += kWidth) {
        least =
            Min(least, LeastExponent(product.panels + j * product.panel_length,
                                     product.length * kWidth));
      }
    }
    return least;
  }

  // A stretch of the rows at `left`. It has no data if they are not in runs.
  SJ_INLINE Strip<Left> StripAt(const Left* left, Interval stretch) const {
    const Matrices& strides = args_.tensors[kMatmulLeft];
    const int64_t depth = args_.depth;
    if (strides.column != 1 || stretch.size() == 0) return {};
    const int64_t first = stretch.begin % depth;
    return {.data = left + stretch.begin / depth * strides.term + first,
            .pitch = strides.row,
            .first_run = Min(depth - first, stretch.size()),
            .run = depth,
            .gap = strides.term - depth};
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
    product.strip = {strip_, kStretch<Total>, product.length};
    return false;
  }

  // Returns whether the tiles write the output itself, and not a buffer.
  SJ_INLINE bool ChooseTotals(const Block& block, Product& product) const {
    if constexpr (kSame<typename C::Output, Total> && kKeepsProduct<C>) {
      const Matrices& strides = args_.tensors[kMatmulOutput];
      if (strides.column == 1 && product.columns % kTileColumns<Total> == 0 &&
          args_.parts == 1 && block.stores) {
        product.totals =
            block.item.Output(block.rows.begin, block.columns.begin);
        product.totals_pitch = strides.row;
        return true;
      }
    }
    product.totals = totals_;
    product.totals_pitch = args_.block_columns;
    return false;
  }

  SJ_INLINE void Pack(const Block& block, Interval stretch, Product& product) {
    PackRight<C>(args_,
                 block.item.template Element<kMatmulRight, Right>(
                     0, block.columns.begin),
                 product.columns, stretch, panels_);
    product.panels = panels_;
    product.panel_length = product.length;
  }

  // Tiles read a format in place if they can, and else a decoded copy.
  template <typename Format>
  SJ_INLINE void UsePacked(const Block& block, Interval stretch,
                           Product& product) const {
    const auto panel_of = [&](int64_t column) {
      return PanelOf<Format>(args_.tensors[kMatmulRight].data, args_.length,
                             column);
    };
    const int64_t pitch = CeilDiv<int64_t>(args_.length, Format::kPositions);
    const int64_t count = CeilDiv<int64_t>(stretch.size(), Format::kPositions);
    const Format* const blocks =
        panel_of(block.columns.begin) + stretch.begin / Format::kPositions;
    if constexpr (Format::kPositions == kStep &&
                  sizeof(Format) == kPanelBytes &&
                  kIsFloat<typename Format::Element> == kIsFloat<Total>) {
      product.panels = reinterpret_cast<const Factor*>(blocks);
      product.panel_length = pitch * kStep;
    } else {
      product.panels = panels_;
      product.panel_length = count * Format::kPositions;
      for (int64_t j = 0; j < product.columns; j += kWidth) {
        DecodeBlocks(blocks + j / kWidth * pitch, count,
                     panels_ + j * product.panel_length);
      }
    }

    // The strips take turns to prefetch the panels that are to come next.
    const Format* const next =
        stretch.end < block.positions.end
            ? blocks + count
            : panel_of(block.columns.end % args_.columns);
    constexpr int64_t kBytes = sizeof(Format);
    const int64_t share = CeilDiv(count * kBytes, block.rows.size());
    product.ahead = {
        .address = reinterpret_cast<uint64_t>(next),
        .row_step = share,
        .panel_step = pitch * kBytes,
        .step = product.StepToCover(share * StripHeight(block.rows.size()))};
  }

  // Each strip prefetches the next one: for each panel a few rows or, if it has
  // several runs, one of those.
  static SJ_INLINE void PrefetchLeft(const Strip<Left>& source, int64_t length,
                                     Product& product) {
    product.ahead = {.address = reinterpret_cast<uint64_t>(product.panels)};
    if (source.data == nullptr) return;
    constexpr int64_t kBytes = sizeof(Left);
    const int64_t pitch = source.pitch * kBytes;
    const bool by_runs = source.first_run < length;
    const int64_t rows =
        by_runs ? kStripRows
                : CeilDiv<int64_t>(kStripRows,
                                   CeilDiv<int64_t>(product.columns, kWidth));
    product.ahead = {
        .address = reinterpret_cast<uint64_t>(source.data) + kStripRows * pitch,
        .row_step = pitch,
        .panel_step =
            by_runs ? (source.run + source.gap) * kBytes : rows * pitch,
        .step = product.StepToCover(rows * Min(source.run, length) * kBytes)};
  }

  template <int... kInput>
  SJ_INLINE void PrefetchResults(const Block& block, Product& product,
                                 Indices<kInput...> /*inputs*/) const {
    const auto add = [&](const Matrices& strides, const auto* corner) {
      constexpr int64_t kBytes = sizeof(*corner);
      if (strides.row == 0 || product.result_count == kMostPrefetchedResults)
        return;
      product.results[product.result_count++] = {
          reinterpret_cast<uint64_t>(corner), strides.row * kBytes,
          strides.column * kBytes};
    };
    const int64_t top = block.rows.begin;
    const int64_t side = block.columns.begin;
    add(args_.tensors[kMatmulOutput], block.item.Output(top, side));
    (add(args_.tensors[kMatmulInputs + kInput],
         block.item.template Input<kInput>(top, side)),
     ...);
  }

  const MatmulArgs& args_;
  Total* totals_;
  Factor* panels_;
  int64_t task_;
  alignas(kLineBytes) Factor strip_[kStripRows * kStretch<Total>];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_BLOCKED_H_
