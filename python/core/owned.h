// Ownership of the C API's handles.

#ifndef SHAPEJIT_PYTHON_CORE_OWNED_H_
#define SHAPEJIT_PYTHON_CORE_OWNED_H_

#include <memory>

namespace sj::python {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

template <typename Handle, void (*Destroy)(Handle*)>
using Owned = std::unique_ptr<Handle, Destroyer<Destroy>>;

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_OWNED_H_
