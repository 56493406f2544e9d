#include "python/core/function.h"

#include <malloc.h>

#include <span>

#include "python/core/gil.h"
#include "python/core/warnings.h"

namespace sj::python {
namespace {

// A size input is a 0-d i64 in host memory.
sj_tensor SizeTensor(nb::handle object, Role role, Run& run) {
  const nb::object integer = nb::steal(PyNumber_Index(object.ptr()));
  if (!integer.is_valid()) {
    PyErr_Clear();
    role.Refuse(SJ_ERROR_TYPE,
                "is a size, and must be an int, not " + TypeName(object));
  }
  int64_t* const size =
      std::pmr::polymorphic_allocator<int64_t>(run.arena()).allocate(1);
  if (!nb::try_cast(integer, *size)) {
    role.Refuse(SJ_ERROR_VALUE, "does not fit in 64 bits");
  }
  return {.data = size, .device = {SJ_HOST, 0}, .dtype = {SJ_INT, 64, 1}};
}

size_t WorkspaceOf(const sj_plan& plan, std::span<const sj_tensor> inputs) {
  size_t bytes = 0;
  Check(sj_plan_get_sizes(&plan, inputs.data(), inputs.size(), &bytes, nullptr,
                          0));
  return bytes;
}

nb::list StepsOf(const sj_profile& profile) {
  nb::list steps;
  while (true) {
    sj_profile_step step = {};
    Check(sj_profile_get_step(&profile, steps.size(), &step));
    if (step.description == nullptr) return steps;
    steps.append(nb::make_tuple(step.description, step.seconds, step.bytes,
                                step.operations));
  }
}

}  // namespace

Function::Function(const char* name, std::shared_ptr<Program> program,
                   const nb::list& is_size, bool returns_tuple, bool relaxed,
                   nb::handle device)
    : name_(name),
      program_(std::move(program)),
      device_(device.is_none() ? nb::none() : nb::object(nb::str(device))),
      returns_tuple_(returns_tuple),
      relaxed_(relaxed) {
  for (const nb::handle flag : is_size) {
    inputs_.push_back(
        {"input " + std::to_string(inputs_.size()), nb::cast<bool>(flag)});
  }
  const std::shared_ptr<sj_plan> plan = UsualPlan();
  result_count_ = sj_plan_get_output_count(plan.get());
  for (size_t i = 0; i < result_count_; ++i) {
    const int64_t input = sj_plan_get_state_input(plan.get(), i);
    if (input >= 0) states_.emplace_back(i, input);
  }
}

bool Function::AddInputs(const nb::tuple& inputs, Run& run,
                         std::pmr::vector<sj_tensor>& tensors) const {
  if (inputs.size() != inputs_.size()) {
    Role{name_.c_str(), "the number of inputs"}.Refuse(
        SJ_ERROR_VALUE, "is " + std::to_string(inputs.size()) +
                            " but must be " + std::to_string(inputs_.size()));
  }
  tensors.reserve(inputs.size());
  for (const nb::handle object : inputs) {
    const Input& input = inputs_[tensors.size()];
    const Role role = {name_.c_str(), input.name.c_str()};
    const sj_tensor* const tensor =
        input.is_size ? nullptr : run.AddInput(object, role.parameter);
    if (tensor != nullptr) {
      tensors.push_back(*tensor);
    } else if (nb::isinstance<Symbolic>(object)) {
      return false;
    } else if (input.is_size) {
      tensors.push_back(SizeTensor(object, role, run));
    } else {
      role.Refuse(SJ_ERROR_TYPE, "must be an array, not " + TypeName(object));
    }
  }
  return true;
}

nb::object Function::Call(const nb::tuple& inputs, nb::handle out,
                          nb::handle device, sj_profile* profile) {
  Run run(name_.c_str(), result_count_);
  std::pmr::vector<sj_tensor> tensors(run.arena());
  if (!AddInputs(inputs, run, tensors)) return {};
  run.SetOutputs(out);
  for (const auto& [result, input] : states_) {
    run.SetState(result, inputs[input], inputs_[input].name.c_str());
  }
  const std::shared_ptr<sj_plan> plan =
      PlanFor(run.ChooseDevice(device.is_none() ? device_ : device),
              !run.AllContiguous());
  run.ProvideWorkspace(WorkspaceOf(*plan, tensors));
  run.SetProfile(profile);
  nb::object results = run.Execute(
      [&](const sj_tensor* outputs, const sj_run_options* options) {
        return sj_plan_run(plan.get(), tensors.data(), tensors.size(), outputs,
                           result_count_, options);
      },
      returns_tuple_);
  if (run.is_captured()) captured_.insert(plan);
  return results;
}

nb::tuple Function::Profile(const nb::tuple& inputs, int64_t runs,
                            nb::handle device) {
  Run run(name_.c_str(), result_count_);
  std::pmr::vector<sj_tensor> tensors(run.arena());
  sj_profile* profile = nullptr;
  Check(
      sj_profile_create(PlanFor(inputs, device, run, tensors).get(), &profile));
  const Owned<sj_profile, sj_profile_destroy> owned(profile);
  for (int64_t i = 0; i < runs; ++i) {
    Call(inputs, nb::none(), device, profile);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  double bytes = 0;
  double operations = 0;
  CheckAfterWarnings(WithoutGil(
      [&] { return sj_profile_get_limits(profile, &bytes, &operations); }));
  const char* table = nullptr;
  Check(WithoutGil([&] { return sj_profile_describe(profile, &table); }));
  return nb::make_tuple(table, bytes, operations, StepsOf(*profile));
}

nb::str Function::Describe() {
  const std::shared_ptr<sj_plan> plan = UsualPlan();
  const char* text = nullptr;
  Check(sj_plan_describe(plan.get(), &text));
  return nb::str(text);
}

size_t Function::WorkspaceBytes(const nb::args& inputs) {
  Run run(name_.c_str(), result_count_);
  std::pmr::vector<sj_tensor> tensors(run.arena());
  const std::shared_ptr<sj_plan> plan =
      PlanFor(inputs, nb::none(), run, tensors);
  return WorkspaceOf(*plan, tensors);
}

Handle Function::CopyConstant(size_t index, Program& to) {
  const sj_tensor own = program_->constant(index).tensor();
  Snapshot copy(own);
  if (own.data != nullptr) {
    copy.CopyFrom(own);
  } else {
    const std::shared_ptr<sj_plan> plan = plans_.begin()->second.plan;
    Check(WithoutGil([&] {
      return sj_plan_read_constant(plan.get(), index, copy.data(),
                                   copy.bytes());
    }));
  }
  return to.AddConstant(std::move(copy));
}

std::shared_ptr<sj_plan> Function::PlanFor(
    const nb::tuple& inputs, nb::handle device, Run& run,
    std::pmr::vector<sj_tensor>& tensors) {
  if (!AddInputs(inputs, run, tensors)) {
    Raise(SJ_ERROR_TYPE, name_ + ": a stand-in cannot be measured");
  }
  return PlanFor(run.ChooseDevice(device.is_none() ? device_ : device),
                 !run.AllContiguous());
}

std::shared_ptr<sj_plan> Function::PlanFor(
    const std::shared_ptr<Device>& device, bool strided) {
  const auto found = plans_.find({device->name(), strided});
  // A change of the runtime's options replaces its devices.
  if (found != plans_.end() && found->second.device == device) [[likely]] {
    return found->second.plan;
  }
  return Prepare(device, strided);
}

std::shared_ptr<sj_plan> Function::UsualPlan() {
  return PlanFor(device_.is_none() ? GetDevice(sj_location{SJ_HOST, 0})
                                   : GetDevice(device_),
                 /*strided=*/false);
}

std::shared_ptr<sj_plan> Function::Prepare(
    const std::shared_ptr<Device>& device, bool strided) {
  sj_plan_options options = {.struct_size = sizeof(sj_plan_options),
                             .strided = strided ? 1 : 0,
                             .relaxed = relaxed_ ? 1 : 0};
  // One on the same device shares its weights without reading them.
  std::shared_ptr<sj_plan> donor;
  for (const auto& [key, other] : plans_) {
    if (donor == nullptr || other.device == device) donor = other.plan;
  }
  options.weights_from = donor.get();
  if (donor == nullptr) {
    options.release_constant = [](void* program, size_t index) {
      static_cast<Program*>(program)->constant(index).Release();
    };
    options.release_context = program_.get();
  }
  sj_plan* plan = nullptr;
  sj_error* const error = WithoutGil([&] {
    return sj_plan_create(device->get(), program_->get(), &options, &plan);
  });
  std::shared_ptr<sj_plan> created(plan, sj_plan_destroy);
  donor = nullptr;
  if (error == nullptr) Keep({device, created}, strided);
  // Other threads may run meanwhile, and replace what is prepared.
  CheckAfterWarnings(error);
  return created;
}

void Function::Keep(Prepared prepared, bool strided) {
  [[maybe_unused]] const size_t dropped = std::erase_if(
      plans_,
      [](const auto& entry) { return entry.second.device->is_replaced(); });
  std::pair key(prepared.device->name(), strided);
  plans_[std::move(key)] = std::move(prepared);
#ifdef __GLIBC__
  // Their weights were blocks of a size that malloc keeps for itself.
  if (dropped > 0) malloc_trim(0);
#endif
}

}  // namespace sj::python
