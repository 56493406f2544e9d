#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/carries.h"
#include "ops/engines/dense.h"
#include "ops/engines/largest.h"
#include "templates/common/bincount_args.h"

namespace sj {
namespace {

absl::Status CheckWeights(const TensorType& x, const TensorType& weights,
                          Inference& inference) {
  if (weights.rank() != x.rank()) {
    return inference.Refuse(kShapeError, "weights must have the shape of x");
  }
  for (int d = 0; d < x.rank(); ++d) {
    SJ_RETURN_IF_ERROR(inference.Require(
        Eq(weights.shape[d], x.shape[d]), "weights dim ", d, " (",
        weights.shape[d], ") must equal x dim ", d, " (", x.shape[d], ")"));
  }
  return absl::OkStatus();
}

absl::Status Infer(const Call& call, Inference& inference) {
  const Dim length = call.Has("length") ? call.Size("length") : 0;
  for (const auto& [name, size] :
       {std::pair{"minlength", call.Size("minlength")}, {"length", length}}) {
    if (size.constant().value_or(0) < 0) {
      return inference.Refuse(kValueError, name, " (", size,
                              ") must not be negative");
    }
  }
  SJ_RETURN_IF_ERROR(inference.Require(Le(0, length), "length (", length,
                                       ") must not be negative"));
  const TensorType& x = call.Tensor("x").type;
  if (x.rank() == 0 || (x.rank() > 1 && !call.Has("length"))) {
    return inference.Refuse(kShapeError, "x has ", x.rank(),
                            " dims but must have 1, or with length at least 1");
  }
  TensorType result = {DType::kI64, x.shape};
  if (const Operand* weights = call.FindTensor("weights")) {
    SJ_RETURN_IF_ERROR(CheckWeights(x, weights->type, inference));
    result.dtype =
        weights->type.dtype == DType::kF32 ? DType::kF32 : DType::kF64;
  }
  result.shape.back() =
      call.Has("length")
          ? length
          : inference.MeasuredSize({.min = call.Int("minlength")});
  return inference.AddOutput(std::move(result));
}

// The tensors of a call, made contiguous.
class Tensors {
 public:
  Tensors(const Call& call, Lowering& lowering)
      : ids_(lowering, call.Tensor("x")), output_(lowering, lowering.output()) {
    if (const Operand* weights = call.FindTensor("weights")) {
      weights_.emplace(lowering, *weights);
    }
  }

  absl::Status LoadInputs(Launch& launch) const {
    SJ_RETURN_IF_ERROR(ids_.Load(launch));
    return weights_ ? weights_->Load(launch) : absl::OkStatus();
  }

  const TensorView& Ids(const Launch& launch) const {
    return ids_.View(launch);
  }

  const TensorView& Output(const Launch& launch) const {
    return output_.View(launch);
  }

  absl::Status StoreOutput(Launch& launch) const {
    return output_.Store(launch);
  }

  kernel::BincountArgs InputArgs(Launch& launch) const {
    const TensorView& ids = Ids(launch);
    return {.ids = ids.data,
            .weights = weights_ ? weights_->View(launch).data : nullptr,
            .count = ids.shape().back(),
            .fault = launch.fault_sink()};
  }

  // `rows` is 0 if the output is empty.
  kernel::BincountArgs AllArgs(Launch& launch) const {
    const TensorView& output = Output(launch);
    kernel::BincountArgs args = InputArgs(launch);
    args.output = output.data;
    args.bins = output.shape().back();
    args.rows = output.count / std::max<int64_t>(args.bins, 1);
    return args;
  }

 private:
  Dense ids_;
  std::optional<Dense> weights_;
  Dense output_;
};

KernelSpec Configure(KernelSpec spec, const Call& call, DType bin,
                     const Lowering& lowering) {
  const TensorType& x = call.Tensor("x").type;
  const TensorType& output = lowering.output().type;
  const Operand* weights = call.FindTensor("weights");
  spec.SetType("Id", x.dtype)
      .SetBool("kWeighted", weights != nullptr)
      .SetType("Weight", weights != nullptr ? weights->type.dtype : DType::kI64)
      .SetType("Output", bin)
      .SetBool("kSkipOutside", call.Has("length"))
      .SetFact("Count", lowering.FactOf(x.shape.back()))
      .SetFact("Bins", lowering.FactOf(output.shape.back()));
  return spec;
}

absl::StatusOr<int64_t> LengthFor(int64_t largest_id, int64_t minlength) {
  if (largest_id == kUnbounded) {
    return Error(kShapeError, "bincount: x holds ", largest_id,
                 ", so the length of the result overflows 64 bits");
  }
  return std::max(largest_id + 1, minlength);
}

class CpuBincount {
 public:
  CpuBincount(const Call& call, Lowering& lowering)
      : tensors_(call, lowering),
        measured_(!call.Has("length")),
        minlength_(call.Int("minlength")) {
    const DType bin = lowering.output().type.dtype;
    const absl::Span<const Dim> shape = call.Tensor("x").type.shape;
    const Dim& count = shape.back();
    const Dim rows = Product(shape.first(shape.size() - 1));
    std::vector<std::string> names = {"BincountPartial", "BincountMerge",
                                      "BincountDirect"};
    // No partial may get more ids than its bins can count.
    Dim partials =
        Min(FloorDiv(count, kIdsPerPartial) + 1, lowering.concurrency()) +
        FloorDiv(count, INT32_MAX);
    // More bins than ids would take longer to merge than to count.
    Dim least = kMinBins;
    Dim most = kMaxBins;
    if (bin == DType::kF32) {
      names.emplace_back("SettleCarries");
      carries_.emplace(
          lowering,
          TermLines<Dim>{rows, count, measured_ ? count : call.Size("length")});
      // A row is read again whenever its bins have used up the tallies. With
      // as many of those as ids, that costs no more than a step for each bin.
      least = Max(least, IsLongRun(count) * (kMaxBins / 2));
      most = Max(most, FloorDiv(count, int64_t{8} * lowering.concurrency()));
      partials = Max(partials, Min(rows, lowering.concurrency()));
    }
    if (!measured_) most = Min(most, call.Size("length"));
    kernels_ = lowering.AddKernels(
        Configure({"cpu/bincount.h", std::move(names)}, call, bin, lowering));
    // Padded, so that two partials never share a cache line.
    const Dim capacity = Min(Max(count, least), most) + kAlignment / 4;
    partials_ =
        lowering.AddScratch({call.Has("weights") ? DType::kF64 : DType::kI32,
                             {partials, capacity}});
    largest_ = lowering.AddScratch({DType::kI64, {partials}});
  }

  absl::StatusOr<int64_t> Measure(Launch& launch) const {
    SJ_RETURN_IF_ERROR(tensors_.LoadInputs(launch));
    const auto args = WithPartials(launch, tensors_.InputArgs(launch));
    SJ_RETURN_IF_ERROR(
        launch.Run(kernels_[kPartial], {args.partial_count}, args));
    return LengthFor(LargestId(args), minlength_);
  }

  absl::Status operator()(Launch& launch) const {
    auto args = WithPartials(launch, tensors_.AllArgs(launch));
    if (args.rows == 0) return absl::OkStatus();
    if (!measured_) SJ_RETURN_IF_ERROR(tensors_.LoadInputs(launch));
    const int64_t bins_used = measured_ ? LargestId(args) + 1 : args.bins;
    if (args.rows == 1 && bins_used <= args.capacity) {
      if (!measured_) {
        SJ_RETURN_IF_ERROR(
            launch.Run(kernels_[kPartial], {args.partial_count}, args));
      }
      SJ_RETURN_IF_ERROR(
          launch.Run(kernels_[kMerge], {launch.TasksFor(args.bins, 8)}, args));
    } else {
      if (carries_ && args.count >= kernel::kLongRun) {
        args.carries =
            carries_->TableFor(launch, {args.rows, args.count, args.bins});
        Carries::Clear(args.carries);
      }
      SJ_RETURN_IF_ERROR(
          launch.Run(kernels_[kDirect], {DirectTasks(launch, args)}, args));
      SJ_RETURN_IF_ERROR(
          Carries::Settle(launch, kernels_[kSettle], args.carries));
    }
    return tensors_.StoreOutput(launch);
  }

 private:
  enum : uint8_t { kPartial, kMerge, kDirect, kSettle };
  static constexpr int64_t kIdsPerPartial = 24'000;
  static constexpr int64_t kMinBins = 1 << 12;
  static constexpr int64_t kMaxBins = 1 << 18;

  kernel::BincountArgs WithPartials(const Launch& launch,
                                    kernel::BincountArgs args) const {
    args.partials = launch[partials_].data;
    args.partial_count = launch[partials_].sizes[0];
    args.capacity = launch[partials_].sizes[1];
    args.largest = DataOf<int64_t>(launch[largest_]);
    return args;
  }

  static int64_t LargestId(const kernel::BincountArgs& args) {
    return *std::max_element(args.largest, args.largest + args.partial_count);
  }

  static int64_t DirectTasks(const Launch& launch,
                             const kernel::BincountArgs& args) {
    if (args.rows > 1) {
      return launch.TasksFor(
          args.rows,
          8 * std::min<int64_t>(std::max(args.count, args.bins), INT32_MAX));
    }
    // Tasks that share a row each read all of it, which pays only if clearing
    // the bins is the larger job.
    if (args.bins / 16 <= args.count) return 1;
    return std::min<int64_t>(launch.TasksFor(args.bins, 8),
                             launch.device().concurrency);
  }

  Tensors tensors_;
  bool measured_;
  int64_t minlength_;
  KernelSet kernels_;
  Operand partials_;
  Operand largest_;
  std::optional<Carries> carries_;  // If the output is f32.
};

class GpuBincount {
 public:
  GpuBincount(const Call& call, Lowering& lowering)
      : tensors_(call, lowering),
        minlength_(call.Int("minlength")),
        increment_bytes_(call.Has("weights") ? 8 : 4),
        has_atomics_(increment_bytes_ == 4 ||
                     lowering.target().has_64bit_atomics),
        in_order_(lowering.deterministic() && call.Has("weights")) {
    TensorType sums = lowering.output().type;
    if (sums.dtype == DType::kF32) {
      sums.dtype = DType::kF64;
      wide_ = {lowering.AddScratch(sums),
               Copier(lowering, sums.dtype, DType::kF32)};
    }
    std::vector<std::string> names = {"BincountSerial"};
    if (has_atomics_)
      names.insert(names.end(), {"BincountGlobal", "BincountShared"});
    kernels_ = lowering.AddKernels(Configure(
        {"gpu/bincount.h", std::move(names)}, call, sums.dtype, lowering));
    if (!call.Has("length")) {
      largest_.emplace(lowering, call.Tensor("x").type.dtype,
                       /*refuse_negative=*/true);
    }
  }

  absl::StatusOr<int64_t> Measure(Launch& launch) const {
    SJ_RETURN_IF_ERROR(tensors_.LoadInputs(launch));
    SJ_ASSIGN_OR_RETURN(const int64_t largest,
                        largest_.value().Find(launch, tensors_.Ids(launch)));
    return LengthFor(largest, minlength_);
  }

  absl::Status operator()(Launch& launch) const {
    kernel::BincountArgs args = tensors_.AllArgs(launch);
    if (args.rows == 0) return absl::OkStatus();
    if (!largest_) SJ_RETURN_IF_ERROR(tensors_.LoadInputs(launch));
    const TensorView& output = tensors_.Output(launch);
    const TensorView& sums = wide_ ? launch[wide_->sums] : output;
    args.output = sums.data;
    SJ_RETURN_IF_ERROR(launch.stream().Fill(sums.data, 0, sums.Bytes()));
    if (args.count > 0) SJ_RETURN_IF_ERROR(Count(launch, args));
    if (wide_) SJ_RETURN_IF_ERROR(wide_->rounder.Run(launch, sums, output));
    return tensors_.StoreOutput(launch);
  }

 private:
  enum : uint8_t { kSerial, kGlobal, kShared };

  // Weights are summed in f64, so a result of f32 needs these.
  struct WideSums {
    Operand sums;
    Copier rounder;
  };

  absl::Status Count(Launch& launch, const kernel::BincountArgs& args) const {
    const TensorView& ids = tensors_.Ids(launch);
    if (!has_atomics_ || in_order_ ||
        args.count > std::numeric_limits<uint32_t>::max()) {
      return launch.Run(kernels_[kSerial], launch.GridFor(args.rows), args);
    }
    Geometry grid = launch.Spread(ids.count, SizeOf(ids.dtype));
    const int64_t bins = args.rows * args.bins;
    if (bins > kernel::kSharedHistogramBytes / increment_bytes_) {
      return launch.Run(kernels_[kGlobal], grid, args);
    }
    // Each block clears and adds up all bins, so it should count more ids than
    // that, and one wave of blocks is enough.
    constexpr int64_t kIdsPerBin = 4;
    constexpr int64_t kResidentBlocks = 8;
    grid.blocks = std::min({grid.blocks, ids.count / (kIdsPerBin * bins) + 1,
                            kResidentBlocks * launch.device().concurrency});
    return launch.Run(kernels_[kShared], grid, args);
  }

  Tensors tensors_;
  int64_t minlength_;
  int increment_bytes_;
  bool has_atomics_;
  bool in_order_;  // Atomics would round differently in each run.
  KernelSet kernels_;
  std::optional<WideSums> wide_;
  std::optional<Largest> largest_;  // If the length is measured.
};

template <typename Bincount>
Launcher LowerAs(const Call& call, Lowering& lowering) {
  Bincount bincount(call, lowering);
  if (!call.Has("length")) {
    lowering.SetMeasure(std::bind_front(&Bincount::Measure, bincount));
  }
  return bincount;
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  return lowering.target().is_gpu() ? LowerAs<GpuBincount>(call, lowering)
                                    : LowerAs<CpuBincount>(call, lowering);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "bincount",
      .summary = "Counts how often each id occurs, or sums its weights.",
      .params = {{.name = "x",
                  .kind = Kind::kTensor,
                  .dtypes = kIntegerDTypes,
                  .doc =
                      "The ids. 1-D; with length, leading dims are a batch."},
                 {.name = "weights",
                  .kind = Kind::kTensor,
                  .fallback = None(),
                  .doc = "Has the shape of x."},
                 {.name = "minlength",
                  .kind = Kind::kInt,
                  .fallback = int64_t{0},
                  .doc = "The least number of bins, if there is no length."},
                 {.name = "length",
                  .kind = Kind::kInt,
                  .fallback = None(),
                  .keyword_only = true,
                  .is_size = true,
                  .doc = "Fixes the number of bins, so that nothing waits for "
                         "the device. Ids outside 0..length-1 are skipped."}},
      .result = "The shape of x, with the last dim replaced by length or else "
                "by max(max(x)+1, minlength), which depends on the data. The "
                "dtype is i64; with f32 weights f32; with other weights f64.",
      .errors = "Without length, a negative id is a value error.",
      .example = {{"i64:[0,1,1,3]", "minlength=5"}, "i64:[1,2,0,1,0]"},
      .fault = {kValueError, "x holds $0, but ids must not be negative"},
      .infer = Infer,
      .lower = Lower,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
