// shapejit._core: all that the package's Python source builds on.

#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>

#include "python/core/device.h"
#include "python/core/errors.h"
#include "python/core/function.h"
#include "python/core/operator.h"
#include "python/core/program.h"
#include "python/core/stand_in.h"
#include "python/core/warnings.h"

namespace sj::python {
namespace {

nb::list DescribeOperators() {
  nb::list all;
  while (true) {
    const char* json = nullptr;
    Check(sj_describe_operator(all.size(), &json));
    if (json == nullptr) return all;
    all.append(json);
  }
}

nb::dict StatsAsDict() {
  const sj_stats stats = Stats();
  nb::dict dict;
  dict["compiles"] = stats.compiles;
  dict["disk_hits"] = stats.disk_hits;
  dict["bundle_hits"] = stats.bundle_hits;
  dict["memory_hits"] = stats.memory_hits;
  dict["compile_seconds"] = stats.compile_seconds;
  return dict;
}

void AddRuntime(nb::module_& module) {
  module.def("stats", StatsAsDict,
             "Counts compiles, disk_hits, bundle_hits and memory_hits, and the "
             "compile_seconds spent, in this process so far.");
  module.def("set_num_threads", SetNumThreads, nb::arg("count"),
             "Sets how many threads a CPU kernel may use.");
  module.def("set_deterministic", SetDeterministic, nb::arg("deterministic"),
             "Makes float sums on a GPU give the same bits in every run.");
  module.def(
      "synchronize", [](nb::handle name) { GetDevice(name)->Synchronize(); },
      nb::arg("device"),
      "Waits for the operators queued on a GPU, and raises the error for any "
      "bad data that they found.");
}

void AddTracing(nb::module_& module) {
  AddStandInClasses(module);
  nb::class_<Program>(module, "Program")
      .def(nb::new_([] { return std::make_shared<Program>(); }))
      .def("add_input", &Program::AddInput)
      .def("trace", &Program::Trace)
      .def("guards", &Program::Guards);

  nb::class_<Function>(module, "Function", "What jit returns.")
      .def(nb::init<const char*, std::shared_ptr<Program>, nb::handle,
                    nb::handle>(),
           nb::arg("name"), nb::arg("program"), nb::arg("results").none(),
           nb::arg("device").none())
      .def("describe", &Function::Describe,
           "The plan's kernels, guards and workspace, in words.")
      .def("__call__", &Function::Call, nb::arg("inputs"),
           nb::arg("out") = nb::none(), nb::arg("device") = nb::none())
      .def("_workspace_bytes", &Function::WorkspaceBytes);
}

}  // namespace
}  // namespace sj::python

NB_MODULE(_core, module) {
  // A host may keep objects until it exits, and nothing is printed unasked.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = sj_version();
  module.def("describe_operators", sj::python::DescribeOperators);
  module.def("make_operator", sj::python::MakeOperator);
  sj::python::AddErrorClasses(module);
  sj::python::AddWarnings(module);
  sj::python::AddRuntime(module);
  sj::python::AddTracing(module);
}
