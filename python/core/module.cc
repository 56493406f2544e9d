// shapejit._core: all that the package's Python source builds on.

#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>

#include "python/core/array.h"
#include "python/core/device.h"
#include "python/core/errors.h"
#include "python/core/function.h"
#include "python/core/operator.h"
#include "python/core/program.h"
#include "python/core/tuple.h"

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
  // Python's own answers would silently become constants of the trace.
  const auto refuse = [](const Value& value, const nb::args&) {
    Raise(SJ_ERROR_TYPE, "the traced value " + value.text +
                             " has no elements yet; only operators take it");
  };
  // As -1, it would pass for a number.
  struct UnknownSize {};
  nb::class_<UnknownSize>(module, "UnknownSize",
                          "A size that only a run knows.")
      .def("__repr__", [](const UnknownSize&) { return "?"; });

  nb::class_<Value>(module, "Value", "Stands for an array during a trace.")
      .def_prop_ro("dtype",
                   [](const Value& value) { return NameOf(value.type.dtype); })
      .def_prop_ro(
          "shape",
          [](const Value& value) {
            nb::list sizes;
            for (const int64_t size :
                 std::span(value.type.shape, value.type.ndim)) {
              sizes.append(size < 0 ? nb::cast(UnknownSize()) : nb::cast(size));
            }
            return nb::tuple(sizes);
          })
      .def("__repr__", [](const Value& value) { return value.text.c_str(); })
      .def("__bool__", refuse)
      .def("__eq__", refuse)
      .def("__ne__", refuse);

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
  sj::python::AddRuntime(module);
  sj::python::AddTracing(module);
}
