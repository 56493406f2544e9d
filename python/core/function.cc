#include "python/core/function.h"

#include <span>
#include <vector>

#include "python/core/gil.h"
#include "python/core/run.h"
#include "python/core/tuple.h"
#include "python/core/warnings.h"

namespace sj::python {
namespace {

std::pmr::vector<sj_tensor> AddInputs(const std::string& function,
                                      const nb::args& inputs, Run& run) {
  std::pmr::vector<sj_tensor> tensors(run.arena());
  tensors.reserve(inputs.size());
  for (const nb::handle input : inputs) {
    const Role role = {function.c_str(), "an input"};
    const sj_tensor* const tensor = run.AddInput(input, role.parameter);
    if (tensor == nullptr) {
      role.Refuse(SJ_ERROR_TYPE, "must be an array, not " + TypeName(input));
    }
    tensors.push_back(*tensor);
  }
  return tensors;
}

size_t WorkspaceOf(const sj_plan& plan, std::span<const sj_tensor> inputs) {
  size_t bytes = 0;
  Check(sj_plan_get_sizes(&plan, inputs.data(), inputs.size(), &bytes, nullptr,
                          0));
  return bytes;
}

}  // namespace

Function::Function(const char* name, std::shared_ptr<Program> program,
                   nb::handle results, nb::handle device)
    : name_(name),
      program_(std::move(program)),
      device_(device.is_none() ? nb::none() : nb::object(nb::str(device))),
      returns_tuple_(IsListOrTuple(results)) {
  for (const nb::handle result :
       returns_tuple_ ? nb::tuple(results) : nb::make_tuple(results)) {
    if (!nb::isinstance<Value>(result)) {
      Raise(SJ_ERROR_TYPE, name_ + " must return the results of operators, " +
                               "not " + TypeName(result));
    }
    program_->AddOutput(nb::cast<const Value&>(result));
    ++result_count_;
  }
  program_->Seal();
  UsualPlan();
}

nb::object Function::Call(const nb::args& inputs, nb::handle out,
                          nb::handle device) {
  Run run(name_.c_str(), result_count_);
  const std::pmr::vector<sj_tensor> tensors = AddInputs(name_, inputs, run);
  run.SetOutputs(out);
  const std::shared_ptr<sj_plan> plan =
      PlanFor(run.ChooseDevice(device.is_none() ? device_ : device),
              !run.AllContiguous());
  run.ProvideWorkspace(WorkspaceOf(*plan, tensors));
  return run.Execute(
      [&](const sj_tensor* outputs, const sj_run_options* options) {
        return sj_plan_run(plan.get(), tensors.data(), tensors.size(), outputs,
                           result_count_, options);
      },
      returns_tuple_);
}

nb::str Function::Describe() {
  const std::shared_ptr<sj_plan> plan = UsualPlan();
  const char* text = nullptr;
  Check(sj_plan_describe(plan.get(), &text));
  return nb::str(text);
}

std::shared_ptr<sj_plan> Function::UsualPlan() {
  return PlanFor(device_.is_none() ? GetDevice(sj_location{SJ_HOST, 0})
                                   : GetDevice(device_),
                 /*strided=*/false);
}

size_t Function::WorkspaceBytes(const nb::args& inputs) {
  Run run(name_.c_str(), result_count_);
  const std::pmr::vector<sj_tensor> tensors = AddInputs(name_, inputs, run);
  return WorkspaceOf(*PlanFor(run.ChooseDevice(device_), !run.AllContiguous()),
                     tensors);
}

std::shared_ptr<sj_plan> Function::PlanFor(
    const std::shared_ptr<Device>& device, bool strided) {
  Prepared& prepared = plans_[{device->name(), strided}];
  // A change of the runtime's options replaces its devices.
  if (prepared.device != device) {
    const sj_plan_options options = {.struct_size = sizeof(sj_plan_options),
                                     .strided = strided ? 1 : 0};
    sj_plan* plan = nullptr;
    sj_error* const error = WithoutGil([&] {
      return sj_plan_create(device->get(), program_->get(), &options, &plan);
    });
    std::shared_ptr<sj_plan> created(plan, sj_plan_destroy);
    if (error == nullptr) prepared = {device, created};
    // Other threads may run meanwhile, and replace what is prepared.
    CheckAfterWarnings(error);
    return created;
  }
  return prepared.plan;
}

}  // namespace sj::python
