// What Python may ask of a traced value.

#ifndef SHAPEJIT_PYTHON_CORE_STAND_IN_H_
#define SHAPEJIT_PYTHON_CORE_STAND_IN_H_

#include "python/core/errors.h"

namespace sj::python {

// Adds Value, and Dim, on which _questions.py builds a value's sizes.
void AddStandInClasses(nb::module_& module);

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_STAND_IN_H_
