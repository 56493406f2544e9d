#include "plan/executor.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "ops/core/launch.h"
#include "plan/copy_aside.h"
#include "plan/frame.h"
#include "plan/overlap.h"
#include "runtime/cpu/crew.h"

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

std::byte* AlignedUp(std::byte* data) {
  return data + -reinterpret_cast<uintptr_t>(data) % kAlignment;
}

absl::StatusOr<int64_t> WorkspaceBytes(const Schedule& schedule,
                                       const Frame& frame) {
  const int64_t bytes = frame[schedule.workspace.bytes];
  if (bytes != kOverflow) return bytes;
  return Error(kShapeError,
               "the size of the workspace for the plan that ends in ",
               schedule.steps.back().description, " overflows 64 bits");
}

}  // namespace

absl::Status WaitFor(Stream& stream,
                     std::optional<std::chrono::nanoseconds> timeout) {
  SJ_ASSIGN_OR_RETURN(const kernel::Fault fault, stream.Synchronize(timeout));
  return ToStatus(fault);
}

// The state of one run, on the caller's stack.
class Executor::Execution {
 public:
  Execution(const Executor& executor, const RunArguments& arguments,
            std::byte* const* weights, Stream& stream)
      : executor_(executor),
        schedule_(executor.schedule_),
        arguments_(arguments),
        weights_(weights),
        stream_(stream),
        frame_(schedule_),
        tensors_(schedule_.tensor_count) {}

  absl::Status Run() {
    if (executor_.has_measured_size() && stream_.IsCapturing()) {
      return Error(kValueError,
                   "a size depends on data, so this run must wait for the "
                   "device and cannot be captured in a graph");
    }
    SJ_RETURN_IF_ERROR(AdmitArguments());
    SJ_RETURN_IF_ERROR(frame_.BindInputs(tensors_.data()));
    if (!schedule_.workspace.offsets.empty())
      SJ_RETURN_IF_ERROR(FindWorkspace());
    SJ_RETURN_IF_ERROR(SettleOutputs(*stage_));
    if (arguments_.profile != nullptr) [[unlikely]] {
      return RunAndTime(*arguments_.profile);
    }
    if (Crew::Suits(stream_.device(), schedule_.steps.size())) {
      return RunWithCrew();
    }
    for (const Schedule::Step& step : schedule_.steps) {
      SJ_RETURN_IF_ERROR(RunStep(step, stream_));
    }
    return absl::OkStatus();
  }

 private:
  // `stream` is the run's, or stands in for that.
  absl::Status RunStep(const Schedule::Step& step, Stream& stream) {
    if (arguments_.should_stop != nullptr &&
        arguments_.should_stop(arguments_.stop_context) != 0) {
      return Error(kStoppedError, "the run was asked to stop");
    }
    SJ_RETURN_IF_ERROR(Place(step, step.temporaries));
    if (step.view) {
      step.view->mapper.Point(tensors_[step.tensor_of_operand[0]],
                              frame_.Array(step.view->steps),
                              frame_.Reserved(step.view->strides),
                              tensors_[step.tensor_of_operand[1]]);
      return absl::OkStatus();
    }
    Launch launch = LaunchOf(step, stream);
    if (step.measure) {
      SJ_ASSIGN_OR_RETURN(const int64_t size, step.measure(launch));
      SJ_RETURN_IF_ERROR(frame_.BindMeasured(step.measured, size, *++stage_));
      SJ_RETURN_IF_ERROR(SettleOutputs(*stage_));
      SJ_RETURN_IF_ERROR(Place(step, step.measured_temporaries));
    }
    return step.launcher(launch);
  }

  [[gnu::noinline]] absl::Status RunWithCrew() {
    Crew crew(stream_);
    return crew.Run(schedule_.steps.size(), [&](size_t index) {
      return RunStep(schedule_.steps[index], crew);
    });
  }

  [[gnu::noinline]] absl::Status RunAndTime(Profile& profile) {
    if (stream_.IsCapturing()) {
      return Error(kValueError,
                   "a profiled run waits for the device, and so cannot be "
                   "captured in a graph");
    }
    using Clock = std::chrono::steady_clock;
    SJ_RETURN_IF_ERROR(WaitFor(stream_));
    std::vector<StepCost> costs;
    std::vector<TensorView> operands;
    for (const Schedule::Step& step : schedule_.steps) {
      const Clock::time_point start = Clock::now();
      SJ_RETURN_IF_ERROR(RunStep(step, stream_));
      if (!step.view) SJ_RETURN_IF_ERROR(WaitFor(stream_));
      const std::chrono::duration<double> time = Clock::now() - start;
      operands.clear();
      for (const int tensor : step.tensor_of_operand) {
        operands.push_back(tensors_[tensor]);
      }
      costs.push_back(CostOf(step, operands, time.count()));
    }
    profile.Add(costs);
    return absl::OkStatus();
  }

  Launch LaunchOf(const Schedule::Step& step, Stream& stream) {
    const size_t index = &step - schedule_.steps.data();
    return {stream,
            {.tensors = tensors_.data(),
             .tensor_of_operand = step.tensor_of_operand.data(),
             .sizes = frame_.Array(step.sizes),
             .kernels = executor_.kernels_of_step_[index].data(),
             .fault_source = step.fault_source,
             .weight_bytes = schedule_.weight_bytes}};
  }

  TensorView& output_tensor(size_t index) {
    return tensors_.data()[schedule_.inputs.size() + index];
  }

  absl::Status AdmitArguments() {
    const size_t inputs = schedule_.inputs.size();
    const size_t outputs = schedule_.outputs.size();
    SJ_RETURN_IF_ERROR(CheckCount("inputs", arguments_.inputs.size(), inputs));
    SJ_RETURN_IF_ERROR(
        CheckCount("outputs", arguments_.outputs.size(), outputs));
    for (size_t i = 0; i < inputs; ++i) {
      tensors_[i] = arguments_.inputs[i];
      SJ_RETURN_IF_ERROR(Admit(schedule_.inputs[i], tensors_[i]));
    }
    for (size_t i = 0; i < outputs; ++i) {
      const Schedule::Output& output = schedule_.outputs[i];
      TensorView& view = output_tensor(i) = arguments_.outputs[i];
      if (view.rank == kUnallocated) {
        if (!output.state) continue;
        view = arguments_.inputs[*output.state];
      }
      SJ_RETURN_IF_ERROR(Admit(output, view));
      if (output.state) SJ_RETURN_IF_ERROR(CheckIsState(output, view));
      SJ_RETURN_IF_ERROR(CheckAgainstOutputs(i));
      SJ_RETURN_IF_ERROR(CheckAgainstInputs(i));
    }
    return absl::OkStatus();
  }

  absl::Status CheckIsState(const Schedule::Output& output,
                            const TensorView& view) const {
    TensorView state = arguments_.inputs[*output.state];
    SJ_RETURN_IF_ERROR(Normalize(state));
    if (state.count == 0 || AreSameElements(view, state))
      return absl::OkStatus();
    return Error(kValueError, output.name, " must be the memory of ",
                 schedule_.inputs[*output.state].name, ", or be left out");
  }

  absl::Status CheckAgainstOutputs(size_t index) {
    const std::string& name = schedule_.outputs[index].name;
    const TensorView& view = output_tensor(index);
    if (!view.contiguous() && MayOverlapItself(view)) {
      return Error(kValueError, name,
                   " has strides under which its elements may overlap");
    }
    for (size_t i = 0; i < index; ++i) {
      if (output_tensor(i).rank != kUnallocated &&
          MayOverlap(view, output_tensor(i))) {
        return Error(kValueError, name, " overlaps ",
                     schedule_.outputs[i].name);
      }
    }
    return absl::OkStatus();
  }

  // The result must be as if all inputs had been read first.
  absl::Status CheckAgainstInputs(size_t index) {
    const Schedule::Output& output = schedule_.outputs[index];
    const TensorView& view = output_tensor(index);
    for (int i = 0; i < std::ssize(schedule_.inputs); ++i) {
      const Schedule::Input& input = schedule_.inputs[i];
      if (input.last_read.step < output.first_write || output.state == i ||
          !MayOverlap(view, tensors_[i]) ||
          (input.last_read.step == output.first_write &&
           input.last_read.in_place && AreSameElements(view, tensors_[i]))) {
        continue;
      }
      if (!arguments_.eager && !arguments_.may_copy && !input.may_copy) {
        return Error(kValueError, output.name, " overlaps ", input.name,
                     " in a way that needs a copy, which a plan does not make");
      }
      SJ_RETURN_IF_ERROR(CopyAside(input, tensors_[i]));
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
    if (arguments_.allocate_scratch != nullptr) {
      void* const data = arguments_.allocate_scratch(arguments_.scratch_context,
                                                     bytes + kAlignment);
      if (data != nullptr) return AlignedUp(static_cast<std::byte*>(data));
      return Error(kMemoryError, purpose, ": cannot allocate ", bytes,
                   " bytes");
    }
    absl::StatusOr<Stream::Loan> loan = stream_.Borrow(bytes);
    if (!loan.ok()) return Annotate(purpose, loan.status());
    return loans_.emplace_back(*std::move(loan))->data();
  }

  absl::Status FindWorkspace() {
    SJ_ASSIGN_OR_RETURN(const int64_t bytes, WorkspaceBytes(schedule_, frame_));
    workspace_ = arguments_.workspace.data();
    if (arguments_.eager) {
      // With only the room for aligning, all that lies in it is empty.
      if (bytes <= kAlignment) return absl::OkStatus();
      SJ_ASSIGN_OR_RETURN(workspace_,
                          Borrow(bytes, schedule_.steps.front().op->name));
    } else if (std::cmp_less(arguments_.workspace.size(), bytes)) {
      return Error(kValueError, "the workspace has ",
                   arguments_.workspace.size(),
                   " bytes, but these inputs need ", bytes);
    }
    workspace_ = AlignedUp(workspace_);
    return absl::OkStatus();
  }

  absl::Status SettleOutputs(const Schedule::Stage& stage) {
    for (const int index : stage.outputs) {
      const Schedule::Output& output = schedule_.outputs[index];
      TensorView& view = output_tensor(index);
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
    const Schedule::Step& writer = schedule_.steps[output.first_write];
    const Op& op = *writer.op;
    if (op.result_layout == nullptr ||
        !(arguments_.keep_layout || op.always_keeps_layout)) {
      return nullptr;
    }
    absl::InlinedVector<TensorView, kernel::kMaxOperands> inputs;
    for (const int tensor : writer.tensor_of_operand) {
      if (tensor < std::ssize(schedule_.inputs))
        inputs.push_back(tensors_[tensor]);
    }
    const std::optional<DimArray> strides = op.result_layout(inputs, shape);
    if (!strides) return nullptr;
    int64_t* const room = frame_.Reserved(output.strides);
    std::copy_n(strides->begin(), shape.size(), room);
    return room;
  }

  absl::Status Place(const Schedule::Step& step,
                     absl::Span<const Schedule::Temporary> temporaries) {
    using enum Home::Kind;
    for (const Schedule::Temporary& temporary : temporaries) {
      TensorView& view = tensors_[temporary.tensor];
      view = {.sizes = frame_.Array(temporary.shape),
              .count = frame_[temporary.count],
              .rank = temporary.rank,
              .dtype = temporary.dtype,
              .fresh = true};
      const auto [kind, index] = temporary.home;
      if (kind == kWeight) view.data = weights_[index];
      if (kind == kWorkspace) {
        view.data = workspace_ + frame_[schedule_.workspace.offsets[index]];
      }
      if (kind != kBorrowed) continue;
      if (CheckedMul(view.count, SizeOf(view.dtype)) == kOverflow) {
        return Error(kShapeError, step.op->name,
                     ": the size of its scratch memory overflows 64 bits");
      }
      SJ_ASSIGN_OR_RETURN(view.data, Borrow(view.Bytes(), step.op->name));
    }
    return absl::OkStatus();
  }

  const Executor& executor_;
  const Schedule& schedule_;
  const RunArguments& arguments_;
  std::byte* const* weights_;
  Stream& stream_;
  const Schedule::Stage* stage_ = schedule_.stages.data();
  std::byte* workspace_ = nullptr;
  std::vector<Stream::Loan> loans_;
  Frame frame_;
  absl::FixedArray<TensorView, kInlineTensors> tensors_;
};

Executor::Executor(Schedule schedule, Device& device, Modules& modules)
    : schedule_(std::move(schedule)), device_(&device) {
  for (const Schedule::Step& step : schedule_.steps) {
    std::vector<Kernel>& kernels = kernels_of_step_.emplace_back();
    for (const auto& module : modules.first(step.kernels.size())) {
      std::ranges::copy(module->kernels(), std::back_inserter(kernels));
      modules_.push_back(module);
    }
    modules.remove_prefix(step.kernels.size());
  }
}

// Flattened, because the many small checks cost more to call than to do.
[[gnu::flatten]] absl::Status Executor::Run(const RunArguments& arguments,
                                            std::byte* const* weights) const {
  Stream& stream = arguments.stream != nullptr ? *arguments.stream
                                               : device_->default_stream();
  if (&stream.device() != device_) {
    return Error(kValueError,
                 "the stream belongs to another device or runtime");
  }
  return Execution(*this, arguments, weights, stream).Run();
}

absl::StatusOr<Executor::Sizes> Executor::SizesFor(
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
