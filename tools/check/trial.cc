#include "tools/check/trial.h"

#include <chrono>
#include <random>
#include <utility>

#include "tools/check/samples.h"

namespace sj {
namespace {

absl::StatusOr<HostArray> ArrayLike(const TensorView& view) {
  return HostArray::Allocate(view.dtype,
                             {view.shape().begin(), view.shape().end()});
}

}  // namespace

absl::StatusOr<std::unique_ptr<Trial>> Trial::For(const Plan& plan) {
  std::unique_ptr<Trial> trial(new Trial(plan));
  for (const Schedule::Input& input : plan.schedule().inputs) {
    SJ_ASSIGN_OR_RETURN(trial->inputs_.emplace_back(),
                        trial->AddTensor(input.type, 0));
  }
  SJ_ASSIGN_OR_RETURN(const Executor::Sizes sizes,
                      plan.SizesFor(trial->inputs_));
  for (const TensorType& type : sizes.outputs) {
    SJ_ASSIGN_OR_RETURN(trial->outputs_.emplace_back(),
                        trial->AddTensor(type, 0xff));
  }
  SJ_ASSIGN_OR_RETURN(trial->workspace_,
                      plan.device().Allocate(sizes.workspace_bytes));
  return trial;
}

absl::StatusOr<TensorView> Trial::AddTensor(const TensorType& type,
                                            uint8_t byte) {
  std::vector<int64_t>& shape = shapes_.emplace_back();
  TensorView view = {.count = 1, .rank = type.rank(), .dtype = type.dtype};
  for (const Dim& size : type.shape)
    view.count *= shape.emplace_back(size.offset());
  SJ_ASSIGN_OR_RETURN(buffers_.emplace_back(),
                      plan_.device().Allocate(view.Bytes()));
  view.data = buffers_.back().data();
  view.sizes = shape.data();
  SJ_RETURN_IF_ERROR(stream().Fill(view.data, byte, view.Bytes()));
  return view;
}

absl::Status Trial::FillInputs(int64_t index_limit) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const TensorView& input : inputs_) {
    SJ_ASSIGN_OR_RETURN(const HostArray array, ArrayLike(input));
    FillAtRandom(array, index_limit, random);
    SJ_RETURN_IF_ERROR(
        stream().Copy(input.data, array.bytes().data(), input.Bytes()));
    SJ_RETURN_IF_ERROR(WaitFor(stream()));
  }
  return absl::OkStatus();
}

absl::Status Trial::Queue(Stream* on) const {
  const auto no_output = [](int, const TensorView&) -> absl::StatusOr<void*> {
    return nullptr;
  };
  return plan_.Run({.inputs = inputs_,
                    .outputs = outputs_,
                    .allocate_output = no_output,
                    .stream = on,
                    .workspace = {workspace_.data(), workspace_.size()}});
}

absl::StatusOr<std::vector<HostArray>> Trial::ReadOutputs() const {
  SJ_RETURN_IF_ERROR(WaitFor(stream(), std::chrono::minutes(1)));
  std::vector<HostArray> arrays;
  for (const TensorView& output : outputs_) {
    SJ_ASSIGN_OR_RETURN(HostArray array, ArrayLike(output));
    SJ_RETURN_IF_ERROR(
        stream().Copy(array.bytes().data(), output.data, output.Bytes()));
    SJ_RETURN_IF_ERROR(WaitFor(stream()));
    arrays.push_back(std::move(array));
  }
  return arrays;
}

}  // namespace sj
