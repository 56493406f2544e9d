// Finds the PyTorch tensors that mean more than their memory says, such as one
// with a gradient or a sign beside it, at little cost to the others.

#ifndef SHAPEJIT_PYTHON_CORE_SCREEN_H_
#define SHAPEJIT_PYTHON_CORE_SCREEN_H_

#include "python/core/errors.h"

namespace sj::python {

class Screen {
 public:
  // `adapter` is a Screen of _pytorch.py.
  explicit Screen(nb::handle adapter);

  // Whether its class, or what PyTorch is doing now, calls for a Check of every
  // tensor.
  bool IsSuspect() const;

  // Raises if the tensor must not be read or written as plain memory. Slow.
  void Check(nb::handle tensor, Role role) const;
  // The same, unless IsSuspect. `view` is of `tensor`.
  void Glance(nb::handle tensor, const sj_tensor& view, Role role) const;

 private:
  bool WantsGradient(nb::handle tensor, sj_dtype dtype) const;
  bool LacksMemory(nb::handle tensor, const sj_tensor& view) const;

  nb::object check_;
  bool is_opaque_;
  nb::object is_tracing_;
  nb::object count_modes_;
  nb::object forward_ad_;
  nb::str level_name_{"_current_level"};
  nb::object requires_grad_;
  nb::object is_grad_enabled_;
  nb::object is_neg_;
  nb::object storage_offset_;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_SCREEN_H_
