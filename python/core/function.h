// A traced program, and its plans.

#ifndef SHAPEJIT_PYTHON_CORE_FUNCTION_H_
#define SHAPEJIT_PYTHON_CORE_FUNCTION_H_

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "python/core/device.h"
#include "python/core/program.h"

namespace sj::python {

class Function {
 public:
  // `results` is what the traced function returned: a value, or a list or a
  // tuple of them. Prepares for contiguous arrays on `device`, or if that is
  // None on the CPU.
  Function(const char* name, std::shared_ptr<Program> program,
           nb::handle results, nb::handle device);

  nb::object Call(const nb::args& inputs, nb::handle out, nb::handle device);
  // Of the plan for contiguous arrays on the function's own device.
  nb::str Describe();

  // The scratch memory that a call on `inputs` takes.
  size_t WorkspaceBytes(const nb::args& inputs);

 private:
  struct Prepared {
    std::shared_ptr<Device> device;
    std::shared_ptr<sj_plan> plan;
  };

  std::shared_ptr<sj_plan> UsualPlan();
  std::shared_ptr<sj_plan> PlanFor(const std::shared_ptr<Device>& device,
                                   bool strided);

  std::string name_;
  std::shared_ptr<Program> program_;
  nb::object device_;  // A string, or None.
  bool returns_tuple_;
  size_t result_count_ = 0;
  // By the device's name, and whether arrays may be strided.
  std::map<std::pair<std::string, bool>, Prepared> plans_;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_FUNCTION_H_
