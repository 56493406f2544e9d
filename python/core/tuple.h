// Helpers for Python's tuples.

#ifndef SHAPEJIT_PYTHON_CORE_TUPLE_H_
#define SHAPEJIT_PYTHON_CORE_TUPLE_H_

#include <cstdint>

#include "python/core/errors.h"

namespace sj::python {

inline bool IsListOrTuple(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
}

inline nb::tuple ToTuple(const int64_t* numbers, int count) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(count));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int i = 0; i < count; ++i) {
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(numbers[i]).release().ptr());
  }
  return tuple;
}

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_TUPLE_H_
