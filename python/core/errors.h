// Turns failures into Python exceptions.

#ifndef SHAPEJIT_PYTHON_CORE_ERRORS_H_
#define SHAPEJIT_PYTHON_CORE_ERRORS_H_

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "shapejit/shapejit.h"

namespace sj::python {

namespace nb = nanobind;

// The class is never freed.
PyObject* AddExceptionClass(nb::module_& module, const std::string& name,
                            PyObject* base, const char* doc);
void AddErrorClasses(nb::module_& module);

// Throws nb::python_error, of the class that stands for `code`.
[[noreturn]] void Raise(sj_error_code code, std::string_view message);

// Takes ownership of `error`, and raises it unless it is null.
void Check(sj_error* error);

// An argument, as messages name it.
struct Role {
  const char* function;
  const char* parameter;

  // `complaint` is as in "is read-only".
  [[noreturn]] void Refuse(sj_error_code code,
                           const std::string& complaint) const;
};

inline std::string TypeName(nb::handle object) {
  return Py_TYPE(object.ptr())->tp_name;
}

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_ERRORS_H_
