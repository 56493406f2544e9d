// shapejit._core: all that the package's Python source builds on.

#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>

#include <initializer_list>
#include <utility>

#include "python/core/device.h"
#include "python/core/errors.h"
#include "python/core/function.h"
#include "python/core/operator.h"
#include "python/core/program.h"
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
  dict["remote_hits"] = stats.remote_hits;
  dict["memory_hits"] = stats.memory_hits;
  dict["compile_seconds"] = stats.compile_seconds;
  return dict;
}

void AddRuntime(nb::module_& module) {
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(FinishUploads));
  module.def("stats", StatsAsDict,
             "Counts compiles, disk_hits, remote_hits, bundle_hits and "
             "memory_hits, and the "
             "compile_seconds spent, in this process so far.");
  module.def("borrow_threads", BorrowThreads);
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

void AddProgram(nb::module_& module) {
  for (const auto& [name, value] :
       std::initializer_list<std::pair<const char*, int>>{
           {"LESS", SJ_LESS},
           {"EQUAL", SJ_EQUAL},
           {"GREATER", SJ_GREATER},
           {"ADD", SJ_SIZE_ADD},
           {"SUBTRACT", SJ_SIZE_SUBTRACT},
           {"MULTIPLY", SJ_SIZE_MULTIPLY},
           {"DIVIDE", SJ_SIZE_DIVIDE},
           {"REMAINDER", SJ_SIZE_REMAINDER},
           {"MIN", SJ_SIZE_MIN},
           {"MAX", SJ_SIZE_MAX}}) {
    module.attr(name) = value;
  }
  module.def("layout_of", LayoutOf, nb::arg().none(), nb::arg(), nb::arg());
  nb::class_<Symbolic>(module, "Symbolic").def(nb::init<>());
  const nb::class_<Handle> handle(module, "Handle");
  nb::class_<Program>(module, "Program")
      .def(nb::new_([] { return std::make_shared<Program>(); }))
      .def("add_input", &Program::AddInput)
      .def("add_size_input", &Program::AddSizeInput)
      .def("add_array", &Program::AddArray)
      .def("holds_array", &Program::HoldsArray)
      .def("add_call", &Program::AddCall)
      .def("add_output", &Program::AddOutput, nb::arg(), nb::arg().none())
      .def("describe_value", &Program::DescribeValue)
      .def("get_dim", &Program::GetDim)
      .def("describe_size", &Program::DescribeSize)
      .def("combine_sizes", &Program::CombineSizes)
      .def("compare_sizes", &Program::CompareSizes)
      .def("require", &Program::Require)
      .def("guards", &Program::Guards);
}

// An ordinary call runs no Python code. The subclass serves the others.
void AddFunction(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def(nb::init<const char*, std::shared_ptr<Program>, const nb::list&,
                    bool, bool, nb::handle>(),
           nb::arg("name"), nb::arg("program"), nb::arg("is_size"),
           nb::arg("returns_tuple"), nb::arg("relaxed"),
           nb::arg("device").none())
      .def(
          "__call__",
          [](nb::pointer_and_handle<Function> self, const nb::args& inputs,
             nb::handle out, nb::handle device) {
            nb::object results = self.p->Call(inputs, out, device);
            if (results.is_valid()) return results;
            return self.h.attr("_inline")(inputs, out, device);
          },
          nb::arg("inputs"), nb::arg("out") = nb::none(),
          nb::arg("device") = nb::none())
      .def("__call__",
           [](nb::handle self, const nb::args& inputs,
              const nb::kwargs& keywords) {
             return self.attr("_call_with_keywords")(inputs, keywords);
           })
      .def("describe", &Function::Describe,
           "The plan's kernels, guards and workspace, in words.")
      .def("_profile", &Function::Profile, nb::arg(), nb::arg(),
           nb::arg().none())
      .def("_copy_constant", &Function::CopyConstant)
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
  sj::python::AddCurrentTrace(module);
  sj::python::AddProgram(module);
  sj::python::AddFunction(module);
}
