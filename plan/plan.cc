#include "plan/plan.h"

#include <algorithm>
#include <forward_list>
#include <optional>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "ops/core/launch.h"
#include "plan/copy_aside.h"
#include "plan/frame.h"
#include "plan/overlap.h"

namespace sj {
namespace {

absl::Status CheckCount(absl::string_view what, size_t given, size_t expected) {
  if (given == expected) return absl::OkStatus();
  return Error(kValueError, "the number of ", what, " is ", given,
               " but must be ", expected);
}

absl::Status Admit(const Schedule::Tensor& tensor, TensorView& view) {
  if (absl::Status status = Normalize(view); !status.ok()) [[unlikely]] {
    return Annotate(tensor.name, status);
  }
  if (view.contiguous() || tensor.strided) return absl::OkStatus();
  return Error(kValueError, tensor.name,
               " is not contiguous, and the plan was not prepared for strided "
               "tensors");
}

absl::StatusOr<int64_t> WorkspaceBytes(const Schedule& schedule,
                                       const Frame& frame) {
  const int64_t bytes = frame[schedule.workspace.bytes];
  if (bytes != kOverflow) return bytes;
  return Error(kShapeError,
               "the size of the workspace for the plan that ends in ",
               schedule.steps.back().description, " overflows 64 bits");
}

// Where each part begins, and the last ends. One block is large enough for huge
// pages where its parts are not.
absl::StatusOr<std::vector<int64_t>> LayOut(
    absl::Span<const Schedule::Held> parts) {
  std::vector<int64_t> offsets = {0};
  for (const Schedule::Held& held : parts) {
    const int64_t bytes = held.read_by_runs ? held.bytes : 0;
    if (bytes > kUnbounded / 2 - offsets.back()) {
      return Error(kMemoryError, "the constants are too large");
    }
    offsets.push_back(offsets.back() +
                      kernel::CeilDiv(bytes, kAlignment) * kAlignment);
  }
  return offsets;
}

}  // namespace

// The state of one run, on the caller's stack.
class Plan::Execution {
 public:
  Execution(const Plan& plan, const RunArguments& arguments, Stream& stream)
      : plan_(plan),
        schedule_(plan.schedule_),
        arguments_(arguments),
        stream_(stream),
        frame_(schedule_),
        views_(schedule_.view_count) {}

  absl::Status Run() {
    if (plan_.has_measured_size() && stream_.IsCapturing()) {
      return Error(kValueError,
                   "a size depends on data, so this run must wait for the "
                   "device and cannot be captured in a graph");
    }
    SJ_RETURN_IF_ERROR(AdmitArguments());
    SJ_RETURN_IF_ERROR(frame_.BindInputs(views_.data()));
    if (!schedule_.workspace.offsets.empty())
      SJ_RETURN_IF_ERROR(FindWorkspace());
    const Schedule::Stage* stage = schedule_.stages.data();
    SJ_RETURN_IF_ERROR(SettleOutputs(*stage));

    for (const Schedule::Step& step : schedule_.steps) {
      SJ_RETURN_IF_ERROR(Place(step, step.temporaries));
      if (step.alias) {
        Point(step, *step.alias);
        continue;
      }
      Launch launch = LaunchOf(step);
      if (step.measure) {
        SJ_ASSIGN_OR_RETURN(const int64_t size, step.measure(launch));
        SJ_RETURN_IF_ERROR(frame_.BindMeasured(step.measured, size, *++stage));
        SJ_RETURN_IF_ERROR(SettleOutputs(*stage));
        SJ_RETURN_IF_ERROR(Place(step, step.measured_temporaries));
      }
      SJ_RETURN_IF_ERROR(step.launcher(launch));
    }
    return absl::OkStatus();
  }

  // In place of Run, with other addresses for Schedule::held.
  absl::Status Prepare(absl::Span<std::byte* const> held) {
    held_ = held.data();
    frame_.BindNothing();
    for (const Schedule::Step& step : schedule_.steps) {
      if (step.alias && step.alias->is_constant) {
        SJ_RETURN_IF_ERROR(Place(step, step.temporaries));
        Point(step, *step.alias);
      } else if (step.prepare) {
        for (const Schedule::Temporary& temporary : step.temporaries) {
          if (temporary.home != Schedule::Temporary::Home::kHeld) continue;
          SJ_RETURN_IF_ERROR(Place(step, {&temporary, 1}));
        }
        Launch launch = LaunchOf(step);
        SJ_RETURN_IF_ERROR(step.prepare(launch));
      }
    }
    return absl::OkStatus();
  }

 private:
  Launch LaunchOf(const Schedule::Step& step) {
    const size_t index = &step - schedule_.steps.data();
    return {stream_,
            {.views = views_.data(),
             .view_of_operand = step.view_of_operand.data(),
             .sizes = frame_.Array(step.sizes),
             .kernels = plan_.kernels_of_step_[index].data(),
             .fault_source = step.fault_source}};
  }

  void Point(const Schedule::Step& step, const Schedule::Alias& alias) {
    alias.viewer.Point(
        views_[step.view_of_operand[0]], frame_.Array(alias.steps),
        frame_.Reserved(alias.strides), views_[step.view_of_operand[1]]);
  }

  TensorView& output_view(size_t index) {
    return views_.data()[schedule_.inputs.size() + index];
  }

  absl::Status AdmitArguments() {
    const size_t inputs = schedule_.inputs.size();
    const size_t outputs = schedule_.outputs.size();
    SJ_RETURN_IF_ERROR(CheckCount("inputs", arguments_.inputs.size(), inputs));
    SJ_RETURN_IF_ERROR(
        CheckCount("outputs", arguments_.outputs.size(), outputs));
    for (size_t i = 0; i < inputs; ++i) {
      views_[i] = arguments_.inputs[i];
      SJ_RETURN_IF_ERROR(Admit(schedule_.inputs[i], views_[i]));
    }
    for (size_t i = 0; i < outputs; ++i) {
      output_view(i) = arguments_.outputs[i];
      if (output_view(i).rank == kUnallocated) continue;
      SJ_RETURN_IF_ERROR(Admit(schedule_.outputs[i], output_view(i)));
      SJ_RETURN_IF_ERROR(CheckAgainstOutputs(i));
      SJ_RETURN_IF_ERROR(CheckAgainstInputs(i));
    }
    return absl::OkStatus();
  }

  absl::Status CheckAgainstOutputs(size_t index) {
    const std::string& name = schedule_.outputs[index].name;
    const TensorView& view = output_view(index);
    if (!view.contiguous() && MayOverlapItself(view)) {
      return Error(kValueError, name,
                   " has strides under which its elements may overlap");
    }
    for (size_t i = 0; i < index; ++i) {
      if (output_view(i).rank != kUnallocated &&
          MayOverlap(view, output_view(i))) {
        return Error(kValueError, name, " overlaps ",
                     schedule_.outputs[i].name);
      }
    }
    return absl::OkStatus();
  }

  // The result must be as if all inputs had been read first.
  absl::Status CheckAgainstInputs(size_t index) {
    const Schedule::Output& output = schedule_.outputs[index];
    const TensorView& view = output_view(index);
    for (size_t i = 0; i < schedule_.inputs.size(); ++i) {
      const Schedule::Input& input = schedule_.inputs[i];
      if (input.last_reader < output.writer || !MayOverlap(view, views_[i]) ||
          (input.last_reader == output.writer && input.in_place &&
           AreSameElements(view, views_[i]))) {
        continue;
      }
      if (!arguments_.eager && !input.read_fused) {
        return Error(kValueError, output.name, " overlaps ", input.name,
                     " in a way that needs a copy, which a plan does not make");
      }
      SJ_RETURN_IF_ERROR(CopyAside(input, views_[i]));
    }
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status CopyAside(const Schedule::Input& input,
                                           TensorView& view) {
    const size_t bytes = CopyBytes(view, stream_.device());
    SJ_ASSIGN_OR_RETURN(std::byte* const copy,
                        Borrow(bytes, "a copy of " + input.name));
    return MoveToCopy(view, copy, stream_);
  }

  [[gnu::noinline]] absl::StatusOr<std::byte*> Borrow(
      size_t bytes, absl::string_view purpose) {
    absl::StatusOr<Stream::Loan> loan = stream_.Borrow(bytes);
    if (!loan.ok()) return Annotate(purpose, loan.status());
    return loans_.emplace_back(*std::move(loan))->data();
  }

  absl::Status FindWorkspace() {
    SJ_ASSIGN_OR_RETURN(const int64_t bytes, WorkspaceBytes(schedule_, frame_));
    workspace_ = arguments_.workspace.data();
    if (arguments_.eager) {
      SJ_ASSIGN_OR_RETURN(workspace_,
                          Borrow(bytes, schedule_.steps.front().op->name));
    } else if (std::cmp_less(arguments_.workspace.size(), bytes)) {
      return Error(kValueError, "the workspace has ",
                   arguments_.workspace.size(),
                   " bytes, but these inputs need ", bytes);
    }
    workspace_ += -reinterpret_cast<uintptr_t>(workspace_) % kAlignment;
    return absl::OkStatus();
  }

  absl::Status SettleOutputs(const Schedule::Stage& stage) {
    for (const int index : stage.outputs) {
      const Schedule::Output& output = schedule_.outputs[index];
      TensorView& view = output_view(index);
      SJ_RETURN_IF_ERROR(view.rank == kUnallocated
                             ? Allocate(index, output, view)
                             : frame_.Match(output, view));
    }
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status Allocate(int index,
                                          const Schedule::Output& output,
                                          TensorView& view) {
    view = {.sizes = frame_.Array(output.shape),
            .count = 1,
            .rank = output.type.rank(),
            .dtype = output.type.dtype,
            .fresh = true};
    for (const int64_t size : view.shape()) view.count *= size;
    if (output.strided) view.strides = ChooseStrides(output, view.shape());
    const absl::StatusOr<void*> data = arguments_.allocate_output(index, view);
    if (!data.ok()) {
      return Annotate(absl::StrCat(output.name, ", ", view.Type().ToString()),
                      data.status());
    }
    view.data = static_cast<std::byte*>(*data);
    return Admit(output, view);
  }

  // Only the program's inputs count, since the rest has no strides yet.
  const int64_t* ChooseStrides(const Schedule::Output& output,
                               absl::Span<const int64_t> shape) {
    const Schedule::Step& writer = schedule_.steps[output.writer];
    const Op& op = *writer.op;
    if (op.result_layout == nullptr ||
        !(arguments_.keep_layout || op.always_keeps_layout)) {
      return nullptr;
    }
    absl::InlinedVector<TensorView, kernel::kMaxOperands> inputs;
    for (const int view : writer.view_of_operand) {
      if (view < std::ssize(schedule_.inputs)) inputs.push_back(views_[view]);
    }
    const std::optional<DimArray> strides = op.result_layout(inputs, shape);
    return strides ? made_strides_.emplace_front(*strides).data() : nullptr;
  }

  absl::Status Place(const Schedule::Step& step,
                     absl::Span<const Schedule::Temporary> temporaries) {
    using enum Schedule::Temporary::Home;
    for (const Schedule::Temporary& temporary : temporaries) {
      TensorView& view = views_[temporary.view];
      view = {.sizes = frame_.Array(temporary.shape),
              .count = frame_[temporary.count],
              .rank = temporary.rank,
              .dtype = temporary.dtype,
              .fresh = true};
      if (temporary.home == kHeld) view.data = held_[temporary.index];
      if (temporary.home == kWorkspace) {
        view.data =
            workspace_ + frame_[schedule_.workspace.offsets[temporary.index]];
      }
      if (temporary.home != kBorrowed) continue;
      if (CheckedMul(view.count, SizeOf(view.dtype)) == kOverflow) {
        return Error(kShapeError, step.op->name,
                     ": the size of its scratch memory overflows 64 bits");
      }
      SJ_ASSIGN_OR_RETURN(view.data, Borrow(view.Bytes(), step.op->name));
    }
    return absl::OkStatus();
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const RunArguments& arguments_;
  Stream& stream_;
  std::byte* const* held_ = plan_.held_.data();
  std::byte* workspace_ = nullptr;
  std::vector<Stream::Loan> loans_;
  std::forward_list<DimArray> made_strides_;
  Frame frame_;
  absl::FixedArray<TensorView, kInlineViews> views_;
};

absl::StatusOr<Plan> Plan::Prepare(const Program& program, Device& device,
                                   Jit& jit, const PlanOptions& options) {
  absl::StatusOr<Plan> plan = Load(program, device, jit, options);
  const bool may_have_fused =
      program.nodes().size() > 1 || !program.constants().empty();
  if (plan.status().code() == kCacheMissError && may_have_fused) {
    PlanOptions apart = options;
    apart.fuse = false;
    if (auto unfused = Load(program, device, jit, apart); unfused.ok()) {
      jit.logger().Write(LogLevel::kWarning,
                         "a plan will run unfused: ", plan.status().message(),
                         "; record this plan and precompile it");
      plan = std::move(unfused);
    }
  }
  SJ_RETURN_IF_ERROR(plan.status());
  SJ_RETURN_IF_ERROR(plan->HoldConstants());
  return plan;
}

absl::StatusOr<Plan> Plan::Load(const Program& program, Device& device,
                                Jit& jit, const PlanOptions& options) {
  SJ_ASSIGN_OR_RETURN(
      Schedule schedule,
      Schedule::Build(
          program,
          {.lowering = {device.info().target, device.info().concurrency,
                        options.specialize, options.deterministic},
           .strided = options.strided,
           .fuse = options.fuse}));
  Plan plan(std::move(schedule), device);
  for (const Schedule::Step& step : plan.schedule_.steps) {
    std::vector<Kernel>& kernels = plan.kernels_of_step_.emplace_back();
    for (const KernelSpec& spec : step.kernels) {
      SJ_ASSIGN_OR_RETURN(const auto module,
                          jit.Load(spec, device, step.description));
      std::ranges::copy(module->kernels(), std::back_inserter(kernels));
      plan.modules_.push_back(module);
    }
  }
  return plan;
}

absl::Status Plan::HoldConstants() {
  if (schedule_.held.empty()) return absl::OkStatus();
  SJ_ASSIGN_OR_RETURN(const std::vector<int64_t> offsets,
                      LayOut(schedule_.held));
  SJ_ASSIGN_OR_RETURN(held_memory_, device_->Allocate(offsets.back()));
  // The wait is on a stream of its own, or it would take the faults of others.
  SJ_ASSIGN_OR_RETURN(const auto stream, device_->CreateStream());
  // Packing reads the caller's data, so as not to copy it twice.
  std::vector<std::byte*> for_packing;
  for (const Schedule::Held& held : schedule_.held) {
    if (held.is_constant && held.data == nullptr && held.bytes > 0) {
      return Error(kValueError, "constant ", held_.size(), " has no data");
    }
    std::byte* const place = held_memory_.data() + offsets[held_.size()];
    held_.push_back(place);
    for_packing.push_back(held.is_constant ? const_cast<std::byte*>(held.data)
                                           : place);
    if (held.is_constant && held.read_by_runs && held.bytes > 0) {
      SJ_RETURN_IF_ERROR(stream->Copy(place, held.data, held.bytes));
    }
  }
  const auto no_output = [](int, const TensorView&) -> absl::StatusOr<void*> {
    return nullptr;
  };
  const RunArguments none = {.allocate_output = no_output};
  SJ_RETURN_IF_ERROR(Execution(*this, none, *stream).Prepare(for_packing));
  return stream->Synchronize({}).status();
}

// Flattened, because the many small checks cost more to call than to do.
[[gnu::flatten]] absl::Status Plan::Run(const RunArguments& arguments) const {
  Stream& stream = arguments.stream != nullptr ? *arguments.stream
                                               : device_->default_stream();
  if (&stream.device() != device_) {
    return Error(kValueError,
                 "the stream belongs to another device or runtime");
  }
  return Execution(*this, arguments, stream).Run();
}

absl::StatusOr<Plan::Sizes> Plan::SizesFor(
    absl::Span<const TensorView> inputs) const {
  SJ_RETURN_IF_ERROR(
      CheckCount("inputs", inputs.size(), schedule_.inputs.size()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    SJ_RETURN_IF_ERROR(
        Annotate(schedule_.inputs[i].name, CountElements(inputs[i]).status()));
  }
  Frame frame(schedule_);
  SJ_RETURN_IF_ERROR(frame.BindInputs(inputs.data()));
  Sizes sizes;
  SJ_ASSIGN_OR_RETURN(sizes.workspace_bytes, WorkspaceBytes(schedule_, frame));
  for (const Schedule::Output& output : schedule_.outputs) {
    TensorType& type = sizes.outputs.emplace_back(output.type);
    for (int d = 0; d < type.rank(); ++d) {
      const int64_t size = frame[output.shape + d];
      if (size != kOverflow) type.shape[d] = size;
    }
  }
  return sizes;
}

}  // namespace sj
