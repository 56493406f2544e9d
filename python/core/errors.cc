#include "python/core/errors.h"

#include "python/core/owned.h"

namespace sj::python {
namespace {

PyObject* shape_error = nullptr;
PyObject* cache_miss_error = nullptr;
PyObject* device_error = nullptr;

PyObject* ClassOf(sj_error_code code) {
  switch (code) {
    case SJ_ERROR_VALUE:
      return PyExc_ValueError;
    case SJ_ERROR_SHAPE:
      return shape_error;
    case SJ_ERROR_TYPE:
      return PyExc_TypeError;
    case SJ_ERROR_INDEX:
      return PyExc_IndexError;
    case SJ_ERROR_MEMORY:
      return PyExc_MemoryError;
    case SJ_ERROR_CACHE_MISS:
      return cache_miss_error;
    case SJ_ERROR_DEVICE:
      return device_error;
    case SJ_ERROR_TIMEOUT:
      return PyExc_TimeoutError;
    default:
      return PyExc_RuntimeError;
  }
}

}  // namespace

PyObject* AddExceptionClass(nb::module_& module, const std::string& name,
                            PyObject* base, const char* doc) {
  PyObject* added = PyErr_NewExceptionWithDoc(("shapejit." + name).c_str(), doc,
                                              base, nullptr);
  if (added == nullptr) throw nb::python_error();
  module.attr(name.c_str()) = nb::handle(added);
  return added;
}

void AddErrorClasses(nb::module_& module) {
  shape_error = AddExceptionClass(module, "ShapeError", PyExc_ValueError,
                                  "Sizes do not fit together, or overflow.");
  cache_miss_error =
      AddExceptionClass(module, "CacheMissError", PyExc_RuntimeError,
                        "A kernel is not cached, and compiling is off.");
  device_error = AddExceptionClass(module, "DeviceError", PyExc_RuntimeError,
                                   "A device is missing, or has failed.");
}

[[gnu::cold, gnu::noinline]] void Raise(sj_error_code code,
                                        std::string_view message) {
  // A path or a compiler's output need not be UTF-8.
  const nb::object text = nb::steal(
      PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  if (text.is_valid()) PyErr_SetObject(ClassOf(code), text.ptr());
  throw nb::python_error();
}

void Check(sj_error* error) {
  if (error == nullptr) [[likely]] {
    return;
  }
  const Owned<sj_error, sj_error_destroy> owned(error);
  Raise(sj_error_get_code(error), sj_error_get_message(error));
}

[[gnu::cold, gnu::noinline]] void Role::Refuse(
    sj_error_code code, const std::string& complaint) const {
  Raise(code, std::string(function) + ": " + parameter + " " + complaint);
}

}  // namespace sj::python
