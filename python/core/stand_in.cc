#include "python/core/stand_in.h"

#include <cstdint>
#include <memory>
#include <string_view>

#include "python/core/array.h"
#include "python/core/program.h"

namespace sj::python {
namespace {

struct Dim {
  std::shared_ptr<Program> program;
  sj_size size;
};

nb::object Questions() { return nb::module_::import_("shapejit._questions"); }

int32_t OrdersOf(const Dim& left, sj_size right) {
  int32_t orders = 0;
  Check(
      sj_program_compare_sizes(left.program->get(), left.size, right, &orders));
  return orders;
}

void AddDimClass(nb::module_& module) {
  module.attr("LESS") = int{SJ_LESS};
  module.attr("EQUAL") = int{SJ_EQUAL};
  module.attr("GREATER") = int{SJ_GREATER};
  nb::class_<Dim>(module, "Dim")
      .def("describe",
           [](const Dim& dim) { return dim.program->DescribeSize(dim.size); })
      .def("orders",
           [](const Dim& dim, int64_t number) {
             return OrdersOf(dim, {.number = number});
           })
      .def("orders", [](const Dim& dim, const Dim& other) {
        if (dim.program != other.program) {
          Raise(SJ_ERROR_VALUE,
                "a size was compared with one of another trace");
        }
        return OrdersOf(dim, other.size);
      });
}

nb::object ShapeOf(const Value& value) {
  nb::list dims;
  for (int32_t d = 0; d < value.type.ndim; ++d) {
    sj_size size = {};
    Check(sj_program_get_dim(value.program->get(), value.id, d, &size));
    dims.append(Dim{value.program, size});
  }
  return Questions().attr("shape_of")(dims);
}

nb::object LengthOf(const Value& value) {
  if (value.type.ndim == 0) {
    Raise(SJ_ERROR_TYPE, "the traced value " + value.text + " has no dims");
  }
  return ShapeOf(value)[0];
}

[[noreturn]] void RefuseQuestion(const Value& value) {
  Raise(SJ_ERROR_TYPE, "the traced value " + value.text +
                           " has no elements yet; only operators take it");
}

}  // namespace

void AddStandInClasses(nb::module_& module) {
  AddDimClass(module);
  nb::class_<Value> stand_in(module, "Value",
                             "Stands for an array during a trace.");
  stand_in
      .def_prop_ro(
          "dtype",
          [](const Value& value) {
            return Questions().attr("TracedDType")(NameOf(value.type.dtype));
          })
      .def_prop_ro("ndim", [](const Value& value) { return value.type.ndim; })
      .def_prop_ro("shape", ShapeOf)
      .def("__len__", LengthOf)
      .def("__repr__", [](const Value& value) { return value.text.c_str(); });

  // Python's and NumPy's own answers would become constants of the trace.
  for (const char* question :
       {"__array__", "__bool__", "__complex__", "__contains__", "__eq__",
        "__float__", "__ge__", "__gt__", "__index__", "__int__", "__iter__",
        "__le__", "__lt__", "__ne__"}) {
    stand_in.def(question, [](const Value& value, const nb::args&,
                              const nb::kwargs&) { RefuseQuestion(value); });
  }
  // Some of NumPy's functions take an error from __array__ for an answer.
  stand_in.def("__array_function__",
               [](nb::handle self, nb::handle function, const nb::args&) {
                 const auto name = nb::cast<nb::str>(function.attr("__name__"));
                 const std::string_view text = name.c_str();
                 if (text != "shape" && text != "ndim") {
                   RefuseQuestion(nb::cast<const Value&>(self));
                 }
                 return nb::getattr(self, name);
               });
  // By identity, as a tensor of PyTorch's is.
  stand_in.def("__hash__", [](const Value& value) { return value.id; });
}

}  // namespace sj::python
