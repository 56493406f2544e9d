// Plans and eager calls.

#include <atomic>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "api/convert.h"
#include "api/handles.h"

namespace sj {
namespace {

static_assert(SJ_ALLOCATE == kUnallocated);

using Views = absl::FixedArray<TensorView, kInlineTensors>;

absl::Status ToInputs(const sj_tensor* tensors, const Plan& plan,
                      absl::Span<TensorView> views) {
  const std::vector<Schedule::Input>& inputs = plan.schedule().inputs;
  for (size_t i = 0; i < views.size(); ++i) {
    if (i < inputs.size() && inputs[i].size) [[unlikely]] {
      SJ_RETURN_IF_ERROR(
          ToView(tensors[i], {.name = "the host"}, "input", i, views[i]));
    } else {
      SJ_RETURN_IF_ERROR(
          ToView(tensors[i], plan.device().info(), "input", i, views[i]));
    }
  }
  return absl::OkStatus();
}

absl::Status ToOutputs(const sj_tensor* tensors, const Device& device,
                       absl::Span<TensorView> views) {
  for (size_t i = 0; i < views.size(); ++i) {
    if (tensors == nullptr || tensors[i].ndim == SJ_ALLOCATE) {
      views[i] = {.rank = kUnallocated};
    } else {
      SJ_RETURN_IF_ERROR(
          ToView(tensors[i], device.info(), "output", i, views[i]));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<void*> AskForOutput(const sj_run_options& options,
                                   const sj_device& device, int index,
                                   const TensorView& view) {
  if (options.allocate_output == nullptr) {
    return Error(kValueError, "it was not given, and allocate_output is NULL");
  }
  const sj_tensor wanted = {.device = sj_device_get_location(&device),
                            .ndim = view.rank,
                            .dtype = ToCDType(view.dtype),
                            .shape = view.sizes,
                            .strides = view.strides};
  void* data = options.allocate_output(options.allocate_context, index, &wanted,
                                       view.Bytes());
  if (data != nullptr || view.count == 0) return data;
  return Error(kMemoryError, "cannot allocate ", view.Bytes(), " bytes");
}

// Calls run(RunArguments) with all that a plan and an eager call have in
// common. `plan` is null for an eager call.
template <typename Run>
absl::Status WithRunArguments(const sj_device& device, const sj_plan* plan,
                              absl::Span<const TensorView> inputs,
                              const sj_tensor* outputs, size_t output_count,
                              const sj_run_options* given_options, Run run) {
  sj_run_options options;
  SJ_RETURN_IF_ERROR(ReadSized(given_options, options));
  if (options.profile != nullptr &&
      (plan == nullptr || plan->serial != options.profile->plan_serial)) {
    return Error(kValueError, "the profile was created for another plan");
  }
  SJ_RETURN_IF_ERROR(CheckLength("outputs", output_count));
  Views views(output_count);
  SJ_RETURN_IF_ERROR(ToOutputs(outputs, *device.device, absl::MakeSpan(views)));
  const auto allocate = [&](int index, const TensorView& view) {
    return AskForOutput(options, device, index, view);
  };
  return run(RunArguments{
      .inputs = inputs,
      .outputs = views,
      .allocate_output = allocate,
      .stream =
          options.stream != nullptr ? options.stream->stream.get() : nullptr,
      .workspace = {static_cast<std::byte*>(options.workspace),
                    options.workspace != nullptr ? options.workspace_bytes : 0},
      .may_copy = plan != nullptr && plan->relaxed,
      .keep_layout = options.keep_layout != 0,
      .profile =
          options.profile != nullptr ? &options.profile->profile : nullptr,
      .should_stop = options.should_stop,
      .stop_context = options.stop_context,
      .allocate_scratch = options.allocate_scratch,
      .scratch_context = options.allocate_context});
}

// The options that say where a plan's weights come from.
absl::StatusOr<PlanOptions> WeightOptions(const sj_plan_options& given,
                                          const sj_program& program) {
  PlanOptions options;
  if (const sj_plan* donor = given.weights_from) {
    if (donor->source != program.Version() ||
        donor->relaxed != (given.relaxed != 0)) {
      return Error(
          kValueError,
          "weights_from must be a plan of this program as it is now, and be "
          "relaxed if the new plan is");
    }
    options.donor = &donor->plan;
  }
  if (given.release_constant != nullptr) {
    options.release_constant = [given](int index) {
      given.release_constant(given.release_context, index);
    };
  }
  return options;
}

struct EagerArguments {
  absl::Status Add(const sj_arg& arg, const Device& device) {
    const auto resolve = [&](const sj_arg& tensor) -> absl::StatusOr<Argument> {
      if (tensor.kind == SJ_ARG_SIZE && tensor.as.size.unknown == 0) {
        return tensor.as.size.number;
      }
      if (tensor.kind != SJ_ARG_TENSOR) {
        return Error(kTypeError,
                     "an eager call takes tensors, not a program's values");
      }
      const auto index = static_cast<int>(inputs.size());
      if (tensor.as.tensor == nullptr)
        return Error(kValueError, "input ", index, " is NULL");
      SJ_RETURN_IF_ERROR(ToView(*tensor.as.tensor, device.info(), "input",
                                index, inputs.emplace_back()));
      return TensorArgument{index};
    };
    SJ_ASSIGN_OR_RETURN(named.emplace_back(), ToArgument(arg, resolve));
    return absl::OkStatus();
  }

  absl::InlinedVector<NamedArgument, 8> named;
  absl::InlinedVector<TensorView, 8> inputs;
};

}  // namespace
}  // namespace sj

[[gnu::flatten]] sj_error* sj_call(sj_device* device, const char* op,
                                   const sj_arg* args, size_t arg_count,
                                   const sj_tensor* outputs,
                                   size_t output_count,
                                   const sj_run_options* options) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_REQUIRE_POINTER(op);
    SJ_RETURN_IF_ERROR(sj::CheckList("args", args, arg_count));
    sj::EagerArguments arguments;
    for (const sj_arg& arg : absl::MakeSpan(args, arg_count)) {
      const absl::Status status = arguments.Add(arg, *device->device);
      if (status.ok()) continue;
      return sj::Annotate(
          op, arg.name != nullptr ? sj::Annotate(arg.name, status) : status);
    }
    return sj::WithRunArguments(
        *device, nullptr, arguments.inputs, outputs, output_count, options,
        [&](const sj::RunArguments& run) {
          return device->runtime->eager().Run(*device->device,
                                              {op, arguments.named, run});
        });
  });
}

sj_error* sj_plan_create(sj_device* device, const sj_program* program,
                         const sj_plan_options* options, sj_plan** plan) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(plan);
    sj_plan_options known;
    SJ_RETURN_IF_ERROR(sj::ReadSized(options, known));
    const sj::Coverage coverage = {.strided = known.strided != 0,
                                   .relaxed = known.relaxed != 0};
    SJ_ASSIGN_OR_RETURN(sj::PlanOptions weights,
                        sj::WeightOptions(known, *program));
    SJ_ASSIGN_OR_RETURN(
        sj::Plan prepared,
        device->runtime->Prepare(program->program, *device->device, coverage,
                                 std::move(weights)));
    static constinit std::atomic<uint64_t> created = 0;
    *plan = new sj_plan{*device, created++, program->Version(),
                        coverage.relaxed, std::move(prepared)};
    return absl::OkStatus();
  });
}

void sj_plan_destroy(sj_plan* plan) { sj::Destroy(plan); }

size_t sj_plan_get_output_count(const sj_plan* plan) {
  return plan != nullptr ? plan->plan.schedule().outputs.size() : 0;
}

int64_t sj_plan_get_state_input(const sj_plan* plan, size_t output) {
  if (output >= sj_plan_get_output_count(plan)) return -1;
  return plan->plan.schedule().outputs[output].state.value_or(-1);
}

sj_error* sj_plan_read_constant(const sj_plan* plan, size_t index, void* data,
                                size_t bytes) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(plan);
    if (bytes > 0) SJ_REQUIRE_POINTER(data);
    return plan->plan.ReadConstant(index,
                                   {static_cast<std::byte*>(data), bytes});
  });
}

int32_t sj_plan_holds_constant(const sj_plan* plan, size_t index) {
  return plan != nullptr && plan->plan.HoldsConstant(index) ? 1 : 0;
}

int32_t sj_plan_has_data_dependent_size(const sj_plan* plan) {
  return plan != nullptr && plan->plan.has_measured_size() ? 1 : 0;
}

sj_error* sj_plan_get_sizes(const sj_plan* plan, const sj_tensor* inputs,
                            size_t input_count, size_t* workspace_bytes,
                            sj_type* output_types, size_t output_count) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(plan);
    SJ_RETURN_IF_ERROR(sj::CheckList("inputs", inputs, input_count));
    sj::Views views(input_count);
    SJ_RETURN_IF_ERROR(sj::ToInputs(inputs, plan->plan, absl::MakeSpan(views)));
    SJ_ASSIGN_OR_RETURN(const sj::Executor::Sizes sizes,
                        plan->plan.SizesFor(views));
    if (output_types != nullptr) {
      if (output_count != sizes.outputs.size()) {
        return sj::Error(sj::kValueError, "output_count is ", output_count,
                         " but must be ", sizes.outputs.size());
      }
      std::ranges::transform(sizes.outputs, output_types, sj::ToCType);
    }
    if (workspace_bytes != nullptr) *workspace_bytes = sizes.workspace_bytes;
    return absl::OkStatus();
  });
}

[[gnu::flatten]] sj_error* sj_plan_run(const sj_plan* plan,
                                       const sj_tensor* inputs,
                                       size_t input_count,
                                       const sj_tensor* outputs,
                                       size_t output_count,
                                       const sj_run_options* options) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(plan);
    SJ_RETURN_IF_ERROR(sj::CheckList("inputs", inputs, input_count));
    sj::Views views(input_count);
    SJ_RETURN_IF_ERROR(sj::ToInputs(inputs, plan->plan, absl::MakeSpan(views)));
    return sj::WithRunArguments(
        plan->owner, plan, views, outputs, output_count, options,
        [&](const sj::RunArguments& run) { return plan->plan.Run(run); });
  });
}
