#include "integrations/onnxruntime/executable.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <variant>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

std::string ShapeText(const std::vector<int64_t>& shape) {
  return "[" + Join(Sizes(shape.begin(), shape.end())) + "]";
}

// Gives the input's symbols their values, and holds it to what was declared.
void Bind(const PassedInput& input, const std::vector<int64_t>& shape,
          Bindings& bindings) {
  // ONNX Runtime checks the fixed sizes of the model's inputs, and no others.
  std::string detail =
      "; if that is out of date, clear the graph's value_info and give its "
      "outputs' varying dims names in place of sizes";
  bool fits = shape.size() == input.shape.size();
  for (size_t i = 0; fits && i < shape.size(); ++i) {
    const Size& dim = input.shape[i];
    const int64_t size =
        dim.constant()
            ? *dim.constant()
            : bindings.try_emplace(dim.ToString(), shape[i]).first->second;
    fits = size == shape[i];
    if (!fits && !dim.constant()) {
      detail = ", and another dim of that name makes " + dim.ToString() + " " +
               std::to_string(size);
    }
  }
  if (fits) return;
  throw Error(SJ_ERROR_SHAPE, input.name + " has the shape " +
                                  ShapeText(shape) + ", but the model says [" +
                                  Join(input.shape) + "]" + detail);
}

Tensor ComputeInput(const Device& device, const ComputedInput& input,
                    const Bindings& bindings) {
  std::vector<int64_t> shape;
  shape.reserve(input.shape.size());
  for (const Size& dim : input.shape) shape.push_back(dim.Evaluate(bindings));
  Tensor tensor = device.Allocate(kI64, shape);
  input.fill(bindings, {static_cast<int64_t*>(tensor.data()),
                        tensor.bytes() / sizeof(int64_t)});
  return tensor;
}

// The workspace's bytes and the outputs' types, from one pass over the sizes.
std::pair<size_t, std::vector<sj_type>> NeedsOf(
    const Plan& plan, const std::vector<TensorView>& inputs) {
  std::vector<sj_tensor> tensors(inputs.size());
  std::ranges::transform(inputs, tensors.begin(), &TensorView::c_tensor);
  size_t bytes = 0;
  std::vector<sj_type> types(sj_plan_get_output_count(plan.get()));
  ThrowIfError(sj_plan_get_sizes(plan.get(), tensors.data(), tensors.size(),
                                 &bytes, types.data(), types.size()));
  return {bytes, std::move(types)};
}

}  // namespace

Executable::Executable(Host& host, const Builder& builder,
                       const std::vector<std::string>& passed)
    : OrtNodeComputeInfo{},
      host_(&host),
      plan_(host.device(), builder.program()),
      prologue_(builder.prologue()),
      places_(prologue_.inputs.size()) {
  for (size_t i = 0; i < places_.size(); ++i) {
    if (const auto* input = std::get_if<PassedInput>(&prologue_.inputs[i])) {
      places_[i] = std::ranges::find(passed, input->name) - passed.begin();
      Need(places_[i] < passed.size(), input->name + " is not passed");
    }
  }
  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*,
                   void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return Guarded([&] { static_cast<Executable*>(self)->Run(context); });
  };
}

void Executable::Run(OrtKernelContext* context) const {
  const Ort::KernelContext node(context);
  Bindings bindings;
  std::vector<TensorView> inputs;
  inputs.reserve(places_.size());
  // A computed input uses only the symbols of the inputs before it.
  for (size_t i = 0; i < places_.size(); ++i) {
    if (const auto* input = std::get_if<PassedInput>(&prologue_.inputs[i])) {
      const Ort::ConstValue value = node.GetInput(places_[i]);
      const auto shape = value.GetTensorTypeAndShapeInfo().GetShape();
      Bind(*input, shape, bindings);
      inputs.emplace_back(value.GetTensorRawData(), input->dtype, shape);
    } else {
      inputs.push_back(
          ComputeInput(host_->device(),
                       std::get<ComputedInput>(prologue_.inputs[i]), bindings));
    }
  }
  for (const RunCheck& check : prologue_.checks) {
    if (!check.holds(bindings)) throw Error(SJ_ERROR_SHAPE, check.message);
  }

  const auto [workspace_bytes, types] = NeedsOf(plan_, inputs);
  std::vector<TensorView> outputs;
  for (const sj_type& type : types) {
    Ort::UnownedValue value =
        node.GetOutput(outputs.size(), type.shape, type.ndim);
    // The memory has this dtype, so the plan refuses it if its own differs.
    const DType declared =
        DTypeFromOnnx(value.GetTensorTypeAndShapeInfo().GetElementType());
    outputs.emplace_back(value.GetTensorMutableRawData(), declared,
                         std::span(type.shape, type.ndim));
  }
  host_->Run(context, workspace_bytes, [&](const Tensor& workspace) {
    plan_.RunInto(inputs, outputs, workspace.data(), workspace.bytes());
  });
}

}  // namespace shapejit::ort
