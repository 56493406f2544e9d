#include "integrations/onnxruntime/executable.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

// The library knows inputs only by number. This throws in the model's words if
// one of them is not as it was declared.
void BlameInputs(const std::vector<PassedInput>& inputs,
                 const std::vector<sj_tensor>& tensors) {
  std::map<std::string, std::string> symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<std::string>& declared = inputs[i].dims;
    std::vector<std::string> given;
    for (const int64_t size : std::span(tensors[i].shape, tensors[i].ndim))
      given.push_back(std::to_string(size));
    // ONNX Runtime checks the fixed sizes of the model's inputs, and no others.
    std::string detail =
        "; if that is out of date, clear the graph's value_info and give its "
        "outputs' varying dims names in place of sizes";
    bool fits = given.size() == declared.size();
    for (size_t d = 0; fits && d < given.size(); ++d) {
      const std::string& dim = declared[d];
      const bool is_fixed = dim.front() >= '0' && dim.front() <= '9';
      const std::string& size =
          is_fixed ? dim : symbols.try_emplace(dim, given[d]).first->second;
      fits = size == given[d];
      if (fits || is_fixed) continue;
      detail = ", and another dim of that name makes ";
      detail.append(dim).append(" ").append(size);
    }
    if (fits) continue;
    throw Error(SJ_ERROR_SHAPE, inputs[i].name + " has the shape " +
                                    ShapeText(given) + ", but the model says " +
                                    ShapeText(declared) + detail);
  }
}

// The workspace's bytes and the outputs' types, from one pass over the sizes.
std::pair<size_t, std::vector<sj_type>> NeedsOf(
    const Plan& plan, const std::vector<PassedInput>& declared,
    const std::vector<sj_tensor>& tensors) {
  size_t bytes = 0;
  std::vector<sj_type> types(sj_plan_get_output_count(plan.get()));
  try {
    ThrowIfError(sj_plan_get_sizes(plan.get(), tensors.data(), tensors.size(),
                                   &bytes, types.data(), types.size()));
  } catch (const Error&) {
    BlameInputs(declared, tensors);
    throw;
  }
  return {bytes, std::move(types)};
}

// It borrows the value's shape, so a run with many tensors allocates little.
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

// Reads the tensor's one element into `size`, and describes that.
sj_tensor AsSize(const PassedInput& input, const sj_tensor& tensor,
                 int64_t& size) {
  const Constant given = {
      tensor.dtype, {tensor.shape, tensor.shape + tensor.ndim}, tensor.data};
  if (given.count() != 1 || given.Integer(0) < 0) {
    throw Error(SJ_ERROR_VALUE, input.name + " must be one number, 0 or more");
  }
  size = given.Integer(0);
  return {.data = &size, .device = tensor.device, .dtype = kI64};
}

}  // namespace

Executable::Executable(Host& host, Builder& builder,
                       const std::vector<std::string>& passed, bool profiled)
    : OrtNodeComputeInfo{},
      host_(&host),
      plan_(builder.MakePlan(host.device())),
      profile_(profiled ? plan_.NewProfile() : Profile()),
      inputs_(builder.inputs()) {
  for (const PassedInput& input : inputs_) {
    places_.push_back(std::ranges::find(passed, input.name) - passed.begin());
    Need(places_.back() < passed.size(), input.name + " is not passed");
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
  std::vector<sj_tensor> inputs(inputs_.size());
  std::vector<int64_t> sizes(inputs_.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = TensorOf(node.GetInput(places_[i]));
    if (inputs_[i].is_size) inputs[i] = AsSize(inputs_[i], inputs[i], sizes[i]);
  }
  const auto [workspace_bytes, types] = NeedsOf(plan_, inputs_, inputs);
  std::vector<sj_tensor> outputs;
  outputs.reserve(types.size());
  // The plan refuses memory whose dtype is not its own.
  for (const sj_type& type : types) {
    outputs.push_back(TensorOf(Ort::ConstValue(
        node.GetOutput(outputs.size(), type.shape, type.ndim))));
  }
  host_->Run(context, workspace_bytes, [&](const Tensor& workspace) {
    const sj_run_options options = {.struct_size = sizeof(sj_run_options),
                                    .workspace = workspace.data(),
                                    .workspace_bytes = workspace.bytes(),
                                    .profile = profile_.get()};
    ThrowIfError(sj_plan_run(plan_.get(), inputs.data(), inputs.size(),
                             outputs.data(), outputs.size(), &options));
    if (profile_.get() == nullptr) return;
    // The runtime keeps them. Only a run has the threads to measure them with.
    std::call_once(limits_measured_, [&] {
      double bytes = 0;
      double operations = 0;
      ThrowIfError(sj_profile_get_limits(profile_.get(), &bytes, &operations));
    });
  });
}

}  // namespace shapejit::ort
