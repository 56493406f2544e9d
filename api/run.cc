// Plans and eager calls.

#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "api/convert.h"
#include "api/handles.h"

namespace sj {
namespace {

static_assert(SJ_ALLOCATE == kUnallocated);

using Views = absl::FixedArray<TensorView, kInlineViews>;

absl::Status ToInputs(const sj_tensor* tensors, const Device& device,
                      absl::Span<TensorView> views) {
  for (size_t i = 0; i < views.size(); ++i) {
    SJ_RETURN_IF_ERROR(ToView(tensors[i], device.info(), "input", i, views[i]));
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
// common.
template <typename Run>
absl::Status WithRunArguments(const sj_device& device,
                              absl::Span<const TensorView> inputs,
                              const sj_tensor* outputs, size_t output_count,
                              const sj_run_options* given_options, Run run) {
  sj_run_options options;
  SJ_RETURN_IF_ERROR(ReadSized(given_options, options));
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
      .keep_layout = options.keep_layout != 0});
}

struct EagerArguments {
  absl::Status Add(const sj_arg& arg, const Device& device) {
    const auto add_tensor = [&](const sj_arg& tensor) -> absl::StatusOr<int> {
      const auto index = static_cast<int>(inputs.size());
      if (tensor.as.tensor == nullptr)
        return Error(kValueError, "input ", index, " is NULL");
      SJ_RETURN_IF_ERROR(ToView(*tensor.as.tensor, device.info(), "input",
                                index, inputs.emplace_back()));
      return index;
    };
    SJ_ASSIGN_OR_RETURN(named.emplace_back(),
                        ToArgument(arg, SJ_ARG_TENSOR, add_tensor));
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
        *device, arguments.inputs, outputs, output_count, options,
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
    SJ_ASSIGN_OR_RETURN(
        sj::Plan prepared,
        device->runtime->Prepare(program->program, *device->device,
                                 known.strided != 0));
    *plan = new sj_plan{*device, std::move(prepared)};
    return absl::OkStatus();
  });
}

void sj_plan_destroy(sj_plan* plan) { sj::Destroy(plan); }

size_t sj_plan_get_output_count(const sj_plan* plan) {
  return plan != nullptr ? plan->plan.schedule().outputs.size() : 0;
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
    SJ_RETURN_IF_ERROR(
        sj::ToInputs(inputs, *plan->owner.device, absl::MakeSpan(views)));
    SJ_ASSIGN_OR_RETURN(const sj::Plan::Sizes sizes,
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
    SJ_RETURN_IF_ERROR(
        sj::ToInputs(inputs, *plan->owner.device, absl::MakeSpan(views)));
    return sj::WithRunArguments(
        plan->owner, views, outputs, output_count, options,
        [&](const sj::RunArguments& run) { return plan->plan.Run(run); });
  });
}
