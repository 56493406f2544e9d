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
    Need(places_.back() < passed.size(), "'" + input.name + "' is not passed");
  }
}

bool Variant::Bind(const Ort::KernelContext& node, Arguments& arguments) const {
  arguments.inputs.reserve(inputs_.size());
  arguments.sizes.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const PassedInput& input = inputs_[i];
    sj_tensor tensor = TensorOf(node.GetInput(places_[i]));
    if (input.element) {
      const Constant elements = ElementsOf(tensor);
      if (*input.element >= elements.count()) return false;
      const int64_t number = elements.Integer(*input.element);
      if (input.guess.symbol.empty()) {
        if (number != input.guess.number) return false;
        continue;
      }
      if (input.guess.negated != (number < 0) || number == INT64_MIN)
        return false;
      arguments.sizes[i] = std::abs(number);
      tensor = {
          .data = &arguments.sizes[i], .device = tensor.device, .dtype = kI64};
    } else if (reinterpret_cast<uintptr_t>(tensor.data) %
                   (tensor.dtype.bits / 8) !=
               0) {
      const size_t bytes = ElementsOf(tensor).bytes();
      void* const copy =
          arguments.aligned_copies.emplace_back(bytes / sizeof(int64_t) + 1)
              .data();
      tensor.data = std::memcpy(copy, tensor.data, bytes);
    }
    arguments.inputs.push_back(tensor);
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
