#include "python/core/screen.h"

#include <algorithm>
#include <cstdint>
#include <span>

namespace sj::python {
namespace {

// `result` is a new reference, or null for an exception.
nb::object Returned(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace

Screen::Screen(nb::handle adapter)
    : check_(adapter.attr("check")),
      is_opaque_(nb::cast<bool>(adapter.attr("is_opaque"))),
      is_tracing_(adapter.attr("is_tracing")),
      count_modes_(adapter.attr("count_modes")),
      forward_ad_(adapter.attr("forward_ad")),
      requires_grad_(adapter.attr("requires_grad")),
      is_grad_enabled_(adapter.attr("is_grad_enabled")),
      is_neg_(adapter.attr("is_neg")),
      storage_offset_(adapter.attr("storage_offset")) {}

bool Screen::IsSuspect() const {
  // Tangents exist only within a level of forward-mode differentiation.
  return is_opaque_ ||
         Returned(PyObject_CallNoArgs(is_tracing_.ptr())).is(Py_True) ||
         PyLong_AsLong(
             Returned(PyObject_CallNoArgs(count_modes_.ptr())).ptr()) > 0 ||
         PyLong_AsLong(
             Returned(PyObject_GetItem(forward_ad_.ptr(), level_name_.ptr()))
                 .ptr()) >= 0;
}

void Screen::Check(nb::handle tensor, Role role) const {
  check_(tensor, role.function, role.parameter);
}

void Screen::Glance(nb::handle tensor, const sj_tensor& view, Role role) const {
  const bool lacks_memory = LacksMemory(tensor, view);
  if (lacks_memory || WantsGradient(tensor, view.dtype) ||
      Returned(PyObject_CallOneArg(is_neg_.ptr(), tensor.ptr())).is(Py_True)) {
    Check(tensor, role);
  }
  if (lacks_memory) {
    role.Refuse(SJ_ERROR_VALUE,
                "has no memory: its storage was freed, or it is a zero tensor, "
                "which clone() makes real");
  }
}

bool Screen::WantsGradient(nb::handle tensor, sj_dtype dtype) const {
  if (dtype.code != SJ_FLOAT && dtype.code != SJ_BFLOAT) return false;
  PyObject* const property = requires_grad_.ptr();
  return Returned(
             Py_TYPE(property)->tp_descr_get(property, tensor.ptr(), nullptr))
             .is(Py_True) &&
         Returned(PyObject_CallNoArgs(is_grad_enabled_.ptr())).is(Py_True);
}

bool Screen::LacksMemory(nb::handle tensor, const sj_tensor& view) const {
  // Such a tensor's address is only its offset, so a high one needs no asking.
  constexpr uint64_t kAboveAnyOffset = uint64_t{1} << 44;
  const uint64_t address =
      reinterpret_cast<uintptr_t>(view.data) + view.byte_offset;
  return address < kAboveAnyOffset &&
         address == nb::cast<uint64_t>(storage_offset_(tensor)) *
                        (view.dtype.bits / 8) &&
         std::ranges::count(std::span(view.shape, view.ndim), 0) == 0;
}

}  // namespace sj::python
