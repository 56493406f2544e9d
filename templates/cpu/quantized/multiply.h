// The loops of a quantised product. job.h has the contract.
//
// A lone row decodes the weights as it goes. For more rows, a stretch of a
// strip is decoded once, into the first-level cache, and tiles of rows then
// read it there. Either way each stretch is summed by itself, so that a long
// sum does not drift.
//
// A method has the types Activations and Decoded, each for one run, and Decode.
// AddLone and AddTile add a run's products to the totals of a row or a tile,
// and LoneRows says how many of a job's last rows go alone.

#ifndef SHAPEJIT_TEMPLATES_CPU_QUANTIZED_MULTIPLY_H_
#define SHAPEJIT_TEMPLATES_CPU_QUANTIZED_MULTIPLY_H_

#include "templates/cpu/quantized/float_method.h"
#include "templates/cpu/quantized/integer_method.h"
#include "templates/cpu/quantized/job.h"
#include "templates/cpu/task.h"

namespace sj::kernel {
namespace quantized {

template <typename C>
class Multiplier {
 public:
  SJ_INLINE explicit Multiplier(const MultiplyJob& job)
      : job_(job),
        stretch_(CeilDiv(job.runs,
                         CeilDiv<int64_t>(job.runs, Method::kStretchRuns))) {}

  SJ_INLINE void Run() const {
    const int64_t tiled = job_.rows - Method::LoneRows(job_);
    for (int64_t panel = 0; panel < job_.panels; panel += kStripPanels) {
      if (tiled > 0) MultiplyStrip(panel, tiled);
      for (int64_t p = panel; p < Min(panel + kStripPanels, job_.panels); ++p) {
        for (int64_t row = tiled; row < job_.rows; ++row) {
          job_.streams ? MultiplyLone<true>(p, row)
                       : MultiplyLone<false>(p, row);
        }
      }
    }
  }

 private:
  using Method = Choose<C::kRounds, IntegerMethod<C>, FloatMethod<C>>;
  using Activations = typename Method::Activations;
  using Strip = typename Method::Decoded[kStripPanels];
  static constexpr int kTileRows = Method::kTileRows;
  static_assert(kMostStripPanels % kStripPanels == 0);
  static_assert(kRowGranule % kTileRows == 0);

  SJ_INLINE const uint8_t* Panel(int64_t panel) const {
    return static_cast<const uint8_t*>(job_.weights) + panel * job_.panel_bytes;
  }
  SJ_INLINE const Activations* Row(int64_t row) const {
    return static_cast<const Activations*>(job_.activations) + row * job_.runs;
  }
  SJ_INLINE float* Sums(int64_t row, int64_t panel) const {
    return job_.sums + row * job_.pitch + panel * kPanelColumns;
  }

  template <bool kStreams>
  SJ_INLINE void MultiplyLone(int64_t panel, int64_t row) const {
    PanelFloats sums = 0;
    for (int64_t first = 0; first < job_.runs; first += stretch_) {
      PanelFloats totals = 0;
      for (int64_t r = first; r < Min(first + stretch_, job_.runs); ++r) {
        const PackedRun<C> run(Panel(panel), r);
        run.Prefetch(kWeightLeadBytes, kStreams);
        Method::AddLone(run, Row(row)[r], totals);
      }
      sums += totals;
    }
    StoreLanes(Sums(row, panel), sums);
  }

  SJ_OUTLINE void MultiplyStrip(int64_t panel, int64_t rows) const {
    alignas(kLineBytes) Strip decoded[Method::kStretchRuns];
    for (int64_t first = 0; first < job_.runs; first += stretch_) {
      const Interval runs = {first, Min(first + stretch_, job_.runs)};
      for (int p = 0; p < kStripPanels; ++p) {
        const uint8_t* const from = Panel(Min(panel + p, job_.panels - 1));
        for (int64_t r = 0; r < runs.size(); ++r) {
          Method::Decode(PackedRun<C>(from, first + r), decoded[r][p]);
        }
      }
      for (int64_t top = 0; top < rows; top += kTileRows) {
        MultiplyTile(decoded, panel, runs, {top, Min(top + kTileRows, rows)});
      }
    }
  }

  SJ_OUTLINE void MultiplyTile(const Strip* decoded, int64_t panel,
                               Interval runs, Interval rows) const {
    // A tile that lacks rows repeats its last one.
    const Activations* from[kTileRows];
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
      from[i] = Row(Min(rows.begin + i, rows.end - 1)) + runs.begin;
    }
    // The first tile asks for the stretch that is decoded next.
    const bool is_last = runs.end == job_.runs;
    const uint8_t* const next = Panel(is_last ? panel + kStripPanels : panel);
    const int64_t next_run = is_last ? 0 : runs.end;
    PanelFloats totals[kTileRows][kStripPanels] = {};
    for (int64_t r = 0; r < runs.size(); ++r) {
      if (rows.begin == 0) {
#pragma unroll
        for (int p = 0; p < kStripPanels; ++p) {
          PackedRun<C>(next, next_run + r).Prefetch(p * job_.panel_bytes);
        }
      }
      Method::AddTile(decoded[r], from, r, totals);
    }
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
      if (i == rows.size()) break;
#pragma unroll
      for (int p = 0; p < kStripPanels; ++p) {
        float* const to = Sums(rows.begin + i, panel + p);
        if (runs.begin > 0) totals[i][p] += LoadLanes<float, kPanelColumns>(to);
        StoreLanes(to, totals[i][p]);
      }
    }
  }

  const MultiplyJob job_;
  const int64_t stretch_;  // In runs.
};

}  // namespace quantized

template <typename C>
SJ_INLINE void MultiplyQuantized(const quantized::MultiplyJob& job,
                                 Task /*task*/) {
  quantized::Multiplier<C>(job).Run();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_QUANTIZED_MULTIPLY_H_
