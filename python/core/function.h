// A traced program, and its plans.

#ifndef SHAPEJIT_PYTHON_CORE_FUNCTION_H_
#define SHAPEJIT_PYTHON_CORE_FUNCTION_H_

#include <map>
#include <memory>
#include <memory_resource>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "python/core/device.h"
#include "python/core/program.h"
#include "python/core/run.h"

namespace sj::python {

// The base of Jitted in _jit.py, with all that an ordinary call does.
class Function {
 public:
  // `program` has its outputs, and changes no more. `is_size` has a bool for
  // each input. Prepares for contiguous arrays on `device`, or if that is None
  // on the CPU.
  Function(const char* name, std::shared_ptr<Program> program,
           const nb::list& is_size, bool returns_tuple, bool relaxed,
           nb::handle device);

  // Returns no object, and runs nothing, if an input is symbolic. A run is
  // added to `profile`, which is of the plan for these arguments.
  nb::object Call(const nb::tuple& inputs, nb::handle out, nb::handle device,
                  sj_profile* profile = nullptr);
  // The table, the two limits and the steps of a profile of `runs` calls.
  nb::tuple Profile(const nb::tuple& inputs, int64_t runs, nb::handle device);
  // Of the plan for contiguous arrays on the function's own device.
  nb::str Describe();
  // The scratch memory that a call on `inputs` takes.
  size_t WorkspaceBytes(const nb::args& inputs);

  // Adds one of the function's constants to another program.
  Handle CopyConstant(size_t index, Program& to);

 private:
  struct Prepared {
    std::shared_ptr<Device> device;
    std::shared_ptr<sj_plan> plan;
  };

  struct Input {
    std::string name;
    bool is_size;
  };

  // Returns false if an input is symbolic.
  bool AddInputs(const nb::tuple& inputs, Run& run,
                 std::pmr::vector<sj_tensor>& tensors) const;
  // Adds the inputs, for a call that must be a real one.
  std::shared_ptr<sj_plan> PlanFor(const nb::tuple& inputs, nb::handle device,
                                   Run& run,
                                   std::pmr::vector<sj_tensor>& tensors);
  std::shared_ptr<sj_plan> PlanFor(const std::shared_ptr<Device>& device,
                                   bool strided);
  std::shared_ptr<sj_plan> UsualPlan();
  std::shared_ptr<sj_plan> Prepare(const std::shared_ptr<Device>& device,
                                   bool strided);
  // Drops the plans of earlier runtimes too.
  void Keep(Prepared prepared, bool strided);

  std::string name_;
  std::shared_ptr<Program> program_;
  nb::object device_;  // A string, or None.
  bool returns_tuple_;
  bool relaxed_;
  std::vector<Input> inputs_;
  size_t result_count_ = 0;
  // Each result that is an input's memory, and that input.
  std::vector<std::pair<size_t, size_t>> states_;
  // By the device's name, and whether arrays may be strided. Never empty, since
  // only plans hold the weights.
  std::map<std::pair<std::string, bool>, Prepared> plans_;
  // Graphs use these plans' kernels and weights, even after they are replaced.
  std::set<std::shared_ptr<sj_plan>> captured_;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_FUNCTION_H_
