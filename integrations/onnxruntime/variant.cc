#include "integrations/onnxruntime/variant.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/termination.h"

namespace shapejit::ort {
namespace {

Constant ElementsOf(const sj_tensor& tensor) {
  return {
      tensor.dtype, {tensor.shape, tensor.shape + tensor.ndim}, tensor.data};
}

}  // namespace

sj_tensor TensorOf(Ort::ConstValue value) {
  ONNXTensorElementDataType type = {};
  const int64_t* shape = nullptr;
  size_t rank = 0;
  Ort::ThrowOnError(Ort::GetApi().GetTensorElementTypeAndShapeDataReference(
      value, &type, &shape, &rank));
  return {.data = const_cast<void*>(value.GetTensorRawData()),
          .device = {SJ_HOST, 0},
          .ndim = static_cast<int32_t>(rank),
          .dtype = DTypeFromOnnx(type),
          .shape = shape};
}

Variant::Variant(Host& host, Builder& builder,
                 const std::vector<std::string>& passed, bool profiled)
    : host_(&host),
      plan_(builder.MakePlan(host.device())),
      profile_(profiled ? plan_.NewProfile() : Profile()),
      inputs_(builder.inputs()) {
  for (const PassedInput& input : inputs_) {
    places_.push_back(std::ranges::find(passed, input.name) - passed.begin());
    if (input.formula) program_ = builder.program();
    Need(input.formula || places_.back() < passed.size(),
         "'" + input.name + "' is not passed");
  }
  if (program_) return;
  // They would keep the program alive.
  for (PassedInput& input : inputs_) input.sizes.clear();
}

std::optional<sj_tensor> Variant::ReadInput(const Ort::KernelContext& node,
                                            size_t index,
                                            Arguments& arguments) const {
  const PassedInput& input = inputs_[index];
  const auto size_input = [&](int64_t size) {
    arguments.sizes[index] = size;
    if (!input.sizes.empty())
      arguments.bindings.emplace_back(input.sizes.front(), size);
    return sj_tensor{
        .data = &arguments.sizes[index], .device = {SJ_HOST, 0}, .dtype = kI64};
  };
  if (input.formula)
    return size_input(
        input.formula->Evaluate(program_.value(), arguments.bindings));
  sj_tensor tensor = TensorOf(node.GetInput(places_[index]));
  if (input.element) {
    const Constant elements = ElementsOf(tensor);
    if (*input.element >= elements.count()) return std::nullopt;
    const int64_t number = elements.Integer(*input.element);
    const bool fits =
        input.guess.symbol.empty()
            ? number == input.guess.number
            : input.guess.negated == (number < 0) && number != INT64_MIN;
    if (!fits) return std::nullopt;
    return size_input(input.guess.negated ? -number : number);
  }
  if (program_ && std::ssize(input.sizes) != tensor.ndim) return std::nullopt;
  for (size_t d = 0; d < input.sizes.size(); ++d) {
    if (!input.sizes[d].number())
      arguments.bindings.emplace_back(input.sizes[d], tensor.shape[d]);
  }
  if (reinterpret_cast<uintptr_t>(tensor.data) % (tensor.dtype.bits / 8) != 0) {
    const size_t bytes = ElementsOf(tensor).bytes();
    void* const copy =
        arguments.aligned_copies.emplace_back(bytes / sizeof(int64_t) + 1)
            .data();
    tensor.data = std::memcpy(copy, tensor.data, bytes);
  }
  return tensor;
}

bool Variant::Bind(const Ort::KernelContext& node, Arguments& arguments) const {
  arguments.inputs.reserve(inputs_.size());
  arguments.sizes.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::optional<sj_tensor> tensor = ReadInput(node, i, arguments);
    if (!tensor) return false;
    // An element that must be one number is compiled in.
    if (!inputs_[i].element || !inputs_[i].guess.symbol.empty())
      arguments.inputs.push_back(*tensor);
  }
  std::vector<sj_type>& types = arguments.output_types;
  types.resize(sj_plan_get_output_count(plan_.get()));
  const std::unique_ptr<sj_error, void (*)(sj_error*)> misfit(
      sj_plan_get_sizes(plan_.get(), arguments.inputs.data(),
                        arguments.inputs.size(), &arguments.workspace_bytes,
                        types.data(), types.size()),
      sj_error_destroy);
  return misfit == nullptr;
}

bool Variant::Fits(const OrtKernelContext* context) const {
  Arguments arguments;
  return Bind(Ort::KernelContext(const_cast<OrtKernelContext*>(context)),
              arguments);
}

bool Variant::TryToRun(OrtKernelContext* context) const {
  const Ort::KernelContext node(context);
  Arguments arguments;
  if (!Bind(node, arguments)) return false;
  std::vector<sj_tensor> outputs;
  outputs.reserve(arguments.output_types.size());
  // The plan refuses memory whose dtype is not its own.
  for (const sj_type& type : arguments.output_types) {
    outputs.push_back(TensorOf(Ort::ConstValue(
        node.GetOutput(outputs.size(), type.shape, type.ndim))));
  }
  host_->Run(context, arguments.workspace_bytes, [&](const Tensor& workspace) {
    void* const flag = TerminateFlag();
    const sj_run_options options = {
        .struct_size = sizeof(sj_run_options),
        .workspace = workspace.data(),
        .workspace_bytes = workspace.bytes(),
        .profile = profile_.get(),
        .should_stop = flag != nullptr ? IsTerminated : nullptr,
        .stop_context = flag};
    ThrowIfError(sj_plan_run(plan_.get(), arguments.inputs.data(),
                             arguments.inputs.size(), outputs.data(),
                             outputs.size(), &options));
    if (profile_.get() == nullptr) return;
    // The runtime keeps them. Only a run has the threads to measure them with.
    std::call_once(limits_measured_, [&] {
      double bytes = 0;
      double operations = 0;
      ThrowIfError(sj_profile_get_limits(profile_.get(), &bytes, &operations));
    });
  });
  return true;
}

}  // namespace shapejit::ort
