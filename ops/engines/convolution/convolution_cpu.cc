// A convolution on a CPU. templates/cpu/convolution/job.h has what it asks of
// its kernels.

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <utility>

#include "ops/engines/convolution/convolution.h"
#include "ops/engines/convolution/geometry.h"
#include "ops/engines/product/cpu_block.h"
#include "runtime/cpu/library_kernel.h"
#include "templates/cpu/copy_matrix.h"

namespace sj {
namespace {

using kernel::kFilterColumns;

// A tile's spare rows are no wider than this.
constexpr int64_t kMostBlockColumns = 128;
// A task's buffer has two rooms for sums, one for widened filters, and the
// patch.
constexpr int64_t kSumsBytes =
    (kConvolutionSums + kernel::kSparePixels * kMostBlockColumns) *
    sizeof(double);
constexpr int64_t kBytesBeforePatch =
    2 * kSumsBytes + kernel::kWidenedFilterBytes;

// More would push each other out of the cache before they are used.
using PrefetchedResults = std::array<kernel::ResultRows, 4>;

struct ConvolutionRun : ProductRun {
  const kernel::ConvolutionArgs& whole;
  const std::byte* panels;
  int64_t padded_channels;  // In each group.
  int filter_bytes;
  int input_bytes;
  bool is_depthwise;
  bool may_read_in_place;  // Whether the input's elements are a patch's.
  KernelSet::Id stage;
};

class ConvolutionWorker {
 public:
  ConvolutionWorker(const ConvolutionRun& run, kernel::Task task)
      : run_(run),
        shape_(run.whole.shape),
        blocks_(run, task),
        total_bytes_(SizeOf(run.total)),
        sums_(run.buffers + task.index * run.buffer_bytes) {}

  void Run() {
    while (blocks_.Take(block_)) {
      if (!PlaceBlock()) continue;
      run_.is_depthwise ? SumDepthwise() : SumGroups();
      StoreSums(run_, block_, {0, block_.rows.size()}, sums_,
                run_.args.block_columns);
    }
  }

 private:
  // Cuts the block down to its phase, and returns whether anything is left.
  bool PlaceBlock() {
    const kernel::WindowAxes& axes = run_.whole.axes;
    const int64_t phases = Phase::CountOf(axes.across, shape_.transposed);
    down_ = Phase::Of(axes.down, shape_.transposed, block_.part / phases);
    across_ = Phase::Of(axes.across, shape_.transposed, block_.part % phases);
    const int64_t top = block_.batch % run_.args.batch_sizes[0];
    lines_ = {top, std::min(top + block_.items, down_.axis.count)};
    block_.items = lines_.size();
    block_.rows.end = std::min(block_.rows.end, across_.axis.count);
    if (lines_.size() <= 0 || block_.rows.size() <= 0) return false;
    for (int t = kernel::kMatmulOutput; t < run_.args.tensors.size(); ++t) {
      // Their strides are those of a phase.
      const kernel::Matrices& tensor = run_.args.tensors[t];
      block_.corners[t] += (tensor.batch[0] / down_.step * down_.first +
                            tensor.row / across_.step * across_.first) *
                           run_.element_bytes[t];
    }
    return true;
  }

  const std::byte* Line(int64_t y) const {
    const auto& [down, across] = run_.whole.axes;
    const int64_t image = block_.batch / run_.args.batch_sizes[0];
    return static_cast<const std::byte*>(run_.whole.input) +
           (image * down.size + y) * across.size * shape_.groups *
               shape_.channels * run_.input_bytes;
  }

  void SumDepthwise() const {
    const int64_t width = run_.whole.axes.across.taps;
    run_.RunHere(run_.multiply,
                 kernel::DepthwiseJob{.image = Line(0),
                                      .channels = shape_.groups,
                                      .axes = {down_.axis, across_.axis},
                                      .down_taps = {down_.taps.first * width,
                                                    down_.taps.step * width},
                                      .across_taps = across_.taps,
                                      .down = lines_,
                                      .across = block_.rows,
                                      .columns = block_.columns,
                                      .panels = run_.panels,
                                      .panel_bytes = run_.panel_bytes,
                                      .zeros = run_.whole.zeros,
                                      .sums = sums_,
                                      .pitch = run_.args.block_columns});
  }

  void SumGroups() {
    // Neighbouring blocks have the same pixels.
    const std::tuple pixels(block_.part, block_.batch, block_.rows.begin);
    if (std::exchange(patch_of_, pixels) != pixels) FindPatch();
    const int64_t width = shape_.ColumnsInGroup();
    const int64_t pitch = run_.args.block_columns;
    for (int64_t first = block_.columns.begin; first < block_.columns.end;) {
      const int64_t group = first / width;
      const int64_t end = std::min((group + 1) * width, block_.columns.end);
      std::byte* const sums =
          sums_ + (first - block_.columns.begin) * total_bytes_;
      // A group that starts within a panel would spoil the sums of the one
      // before.
      const int64_t lead = first % kFilterColumns;
      std::byte* const aside = sums_ + kSumsBytes;
      SumColumns(group, {first, end}, lead == 0 ? sums : aside);
      if (lead != 0) {
        kernel::sj_copy_matrix({{sums, pitch, 1},
                                {aside + lead * total_bytes_, pitch, 1},
                                {PixelCount(), end - first},
                                total_bytes_});
      }
      first = end;
    }
  }

  int64_t PixelCount() const { return lines_.size() * block_.rows.size(); }

  // Sets the patch, its taps' steps and the pixels.
  void FindPatch() {
    const int64_t pixel = shape_.groups * run_.padded_channels;
    int64_t result_steps[2];
    if (run_.may_read_in_place && LiesInside(down_.axis, lines_) &&
        LiesInside(across_.axis, block_.rows)) {
      const int64_t line = across_.axis.size * pixel;
      patch_ =
          Line(down_.axis.Source(lines_.begin, 0)) +
          across_.axis.Source(block_.rows.begin, 0) * pixel * run_.input_bytes;
      result_steps[0] = down_.axis.stride * line;
      result_steps[1] = across_.axis.stride * pixel;
      tap_steps_ = {down_.axis.dilation * line, across_.axis.dilation * pixel};
    } else {
      const PatchAxis down = PatchAxis::Of(down_.axis, lines_);
      const PatchAxis across = PatchAxis::Of(across_.axis, block_.rows);
      const int64_t line = across.size() * pixel;
      patch_ = Stage(down, across);
      result_steps[0] = down.result_step * line;
      result_steps[1] = across.result_step * pixel;
      tap_steps_ = {down.tap_step * line, across.tap_step * pixel};
    }
    auto next = pixels_.begin();
    for (int64_t y = 0; y < lines_.size(); ++y) {
      for (int64_t x = 0; x < block_.rows.size(); ++x) {
        *next++ = y * result_steps[0] + x * result_steps[1];
      }
    }
    std::fill_n(next, kernel::kSparePixels, 0);
  }

  const std::byte* Stage(const PatchAxis& down, const PatchAxis& across) const {
    std::byte* const patch = sums_ + kBytesBeforePatch;
    kernel::StageJob job = {.size = across_.axis.size,
                            .step = across.step,
                            .count = across.length,
                            .groups = shape_.groups,
                            .channels = shape_.channels,
                            .pitch = run_.padded_channels,
                            .zeros = run_.whole.zeros,
                            .patch = patch};
    for (int64_t line = 0; line < down.size(); ++line) {
      const int64_t y = down.Source(line / down.length, line % down.length);
      job.row = 0 <= y && y < down_.axis.size ? Line(y) : nullptr;
      for (int64_t segment = 0; segment < across.segments; ++segment) {
        job.first = across.Source(segment, 0);
        run_.RunHere(run_.stage, job);
        job.offset += across.length * shape_.groups * run_.padded_channels;
      }
    }
    return patch;
  }

  // Calls visit(a TapRun) for all of a window, in pieces of at most `most`
  // positions.
  template <typename Visit>
  void ForEachRun(int64_t most, Visit visit) const {
    const int64_t channels = run_.padded_channels;
    // Going by the shapes, so that no sum depends on where its patch lies.
    const bool taps_adjoin = shape_.groups == 1 && !shape_.transposed &&
                             across_.axis.dilation == 1 &&
                             across_.axis.stride <= across_.axis.taps;
    const int64_t joined = taps_adjoin ? across_.axis.taps : 1;
    const int64_t length = joined * channels;
    if (length == 0) return;
    const int64_t piece =
        kernel::CeilDiv(length,
                        kernel::CeilDiv(length, most) * kFilterColumns) *
        kFilterColumns;
    for (int64_t i = 0; i < down_.axis.taps; ++i) {
      const int64_t line = (down_.taps.first + i * down_.taps.step) *
                           run_.whole.axes.across.taps;
      for (int64_t j = 0; j < across_.axis.taps; j += joined) {
        const int64_t tap = line + across_.taps.first + j * across_.taps.step;
        for (int64_t k = 0; k < length; k += piece) {
          visit(kernel::TapRun{i * tap_steps_[0] + j * tap_steps_[1] + k,
                               tap * channels + k,
                               std::min(piece, length - k)});
        }
      }
    }
  }

  void SumColumns(int64_t group, kernel::Interval columns,
                  std::byte* sums) const {
    std::array<kernel::TapRun, kernel::kConvolutionRuns> runs;
    kernel::PatchJob job = {.patch = patch_,
                            .offset = group * run_.padded_channels,
                            .pixels = pixels_.data(),
                            .pixel_count = PixelCount(),
                            .runs = runs.data(),
                            .panels = run_.panels,
                            .panel_bytes = run_.panel_bytes,
                            .columns = columns,
                            .zeros = run_.whole.zeros,
                            .sums = sums,
                            .pitch = run_.args.block_columns,
                            .room = sums_ + 2 * kSumsBytes};
    const auto multiply = [&](int64_t next_column, int64_t next_position) {
      job.next = reinterpret_cast<uint64_t>(run_.panels) +
                 next_column / kFilterColumns * run_.panel_bytes +
                 next_position * kFilterColumns * run_.filter_bytes;
      run_.RunHere(run_.multiply, job);
      job.adds = true;
      job.run_count = 0;
    };
    int64_t length = 0;
    ForEachRun(kernel::kConvolutionStretch, [&](const kernel::TapRun& run) {
      length += run.length;
      if (length > kernel::kConvolutionStretch ||
          job.run_count == std::ssize(runs)) {
        multiply(columns.begin, run.filter);
        length = run.length;
      }
      runs[job.run_count++] = run;
    });
    PrefetchedResults results;
    job.results = results.data();
    job.result_count = FindResults(results);
    multiply(columns.end % shape_.columns, 0);
  }

  // Those of the output and the epilogue's inputs whose pixels are evenly
  // spaced.
  int FindResults(PrefetchedResults& results) const {
    int count = 0;
    for (int t = kernel::kMatmulOutput;
         t < run_.args.tensors.size() && count < std::ssize(results); ++t) {
      const kernel::Matrices& tensor = run_.args.tensors[t];
      if (tensor.row == 0 ||
          (block_.items > 1 &&
           tensor.batch[0] != tensor.row * block_.rows.size()))
        continue;
      const int64_t column_step = tensor.column * run_.element_bytes[t];
      results[count++] = {reinterpret_cast<uint64_t>(block_.corners[t]) -
                              block_.columns.begin * column_step,
                          tensor.row * run_.element_bytes[t], column_step};
    }
    return count;
  }

  const ConvolutionRun& run_;
  const kernel::FilterShape& shape_;
  BlockQueue blocks_;
  const int total_bytes_;
  std::byte* const sums_;

  // The block, whose items are lines of pixels and whose rows are those pixels.
  ProductBlock block_;
  kernel::Interval lines_;
  Phase down_;
  Phase across_;

  std::tuple<int64_t, int64_t, int64_t> patch_of_ = {-1, -1, -1};
  const std::byte* patch_ = nullptr;
  std::array<int64_t, 2> tap_steps_;  // Down and across, in elements.
  std::array<int64_t, kConvolutionPixels + kernel::kSparePixels> pixels_;
};

void ComputeConvolutionBlocks(const ConvolutionRun& run, kernel::Task task) {
  ConvolutionWorker(run, task).Run();
}

class CpuConvolution {
 public:
  CpuConvolution(const Call& call, Lowering& lowering);

  absl::Status operator()(Launch& launch) const;

 private:
  void AddKernels(Lowering& lowering);
  // The most that an element of a patch takes.
  int FactorBytes() const {
    const DType total = convolution_.product.total;
    return total == DType::kI32 ? sizeof(int16_t) : SizeOf(total);
  }

  Convolution convolution_;
  std::optional<KernelSet> of_patches_;
  std::optional<KernelSet> of_channels_;
  std::optional<KernelSet::Id> finish_;
  ElementBytes element_bytes_;
  SizeId workers_;
  std::optional<Operand> packed_;  // Unless the weights are packed already.
  Operand buffers_;
  Operand claims_;
};

CpuConvolution::CpuConvolution(const Call& call, Lowering& lowering)
    : convolution_(call, lowering),
      finish_(AddFinishKernel(convolution_.product, lowering)),
      element_bytes_(ElementBytesOf(convolution_.product)) {
  AddKernels(lowering);
  const FilterSizes& sizes = convolution_.sizes;
  constexpr int64_t kPlenty = int64_t{1} << 30;
  const Dim window = Product(sizes.taps) * sizes.PaddedChannels();
  const Dim work = Min(lowering.output().type.Count(), kPlenty) *
                   (Min(window, kPlenty) + 16);
  const Dim workers =
      Min(Max(FloorDiv(work, 1 << 18), 1), lowering.concurrency());
  workers_ = lowering.AddSize(workers);
  if (!call.Has("packed_from"))
    packed_ = lowering.AddScratch(sizes.PackedType());
  const Dim patch_bytes =
      of_patches_ ? Max(window * sizes.groups * (kPatchWindows * FactorBytes()),
                        kPatchBytes)
                  : 0;
  buffers_ = lowering.AddScratch(
      {DType::kU8,
       {workers,
        CeilDiv(patch_bytes, kAlignment) * kAlignment + kBytesBeforePatch}});
  claims_ = AddBlockClaims(workers, lowering);
}

void CpuConvolution::AddKernels(Lowering& lowering) {
  const auto add = [&](const char* header, std::vector<std::string> kernels) {
    return lowering.AddKernels(
        convolution_
            .Spec(absl::StrCat("cpu/convolution/", header), std::move(kernels))
            .SetType("Product", convolution_.product.total)
            .SetBool("kHasFilterZeros", convolution_.weight_zeros.has_value()));
  };
  const FilterSizes& sizes = convolution_.sizes;
  const Truth is_depthwise =
      sizes.groups == 1 ? Truth::kFalse
                        : std::min(Eq(sizes.channels, 1).truth(),
                                   Eq(sizes.columns, sizes.groups).truth());
  if (is_depthwise != Truth::kTrue)
    of_patches_ = add("patch.h", {"ConvolvePatch", "StagePixels"});
  if (is_depthwise != Truth::kFalse)
    of_channels_ = add("depthwise.h", {"ConvolveDepthwise"});
}

absl::Status CpuConvolution::operator()(Launch& launch) const {
  const MatrixProduct& product = convolution_.product;
  if (launch[product.output()].count == 0) return absl::OkStatus();
  SJ_ASSIGN_OR_RETURN(kernel::ConvolutionArgs args,
                      convolution_.Prepare(launch));
  const FilterPanels filters = convolution_.filters.Locate(launch);
  const auto* panels = static_cast<const std::byte*>(args.filters);
  if (packed_) {
    SJ_RETURN_IF_ERROR(filters.Pack(launch, panels, launch[*packed_].data));
    panels = launch[*packed_].data;
  }

  const kernel::FilterShape& shape = args.shape;
  const auto& [down, across] = args.axes;
  const bool is_depthwise =
      of_channels_ && shape.channels == 1 && shape.columns == shape.groups;
  const bool may_read_in_place = product.left.type.dtype == product.total;
  const bool never_stages =
      is_depthwise || (may_read_in_place && !shape.transposed &&
                       LiesInside(down, {0, down.count}) &&
                       LiesInside(across, {0, across.count}));
  const TensorView& buffers = launch[buffers_];
  const int64_t pixel_bytes =
      shape.groups * filters.PaddedChannels() * FactorBytes();
  CutConvolution({.tasks = launch[workers_],
                  .is_depthwise = is_depthwise,
                  .patch_pixels = never_stages || pixel_bytes == 0
                                      ? kUnbounded
                                      : (buffers.sizes[1] - kBytesBeforePatch) /
                                            pixel_bytes},
                 args);

  const KernelSet kernels =
      is_depthwise ? of_channels_.value() : of_patches_.value();
  const ConvolutionRun run = {{.launch = launch,
                               .args = args.results,
                               .multiply = kernels[0],
                               .finish = finish_,
                               .total = product.total,
                               .element_bytes = element_bytes_,
                               .panel_bytes = filters.PanelBytes(),
                               .buffers = buffers.data,
                               .buffer_bytes = buffers.sizes[1],
                               .claims = DataOf<BlockClaim>(launch[claims_])},
                              args,
                              panels,
                              filters.PaddedChannels(),
                              filters.element_bytes,
                              SizeOf(product.left.type.dtype),
                              is_depthwise,
                              may_read_in_place,
                              kernels[1]};
  const int64_t tasks = std::min(MatmulBlocks(args.results), launch[workers_]);
  std::fill_n(run.claims, tasks, BlockClaim{});
  return RunOnCpu<ComputeConvolutionBlocks>(launch.stream(), tasks, run);
}

}  // namespace

Launcher LowerConvolutionOnCpu(const Call& call, Lowering& lowering) {
  return CpuConvolution(call, lowering);
}

}  // namespace sj
