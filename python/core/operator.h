// Operators as Python functions.

#ifndef SHAPEJIT_PYTHON_CORE_OPERATOR_H_
#define SHAPEJIT_PYTHON_CORE_OPERATOR_H_

#include "python/core/errors.h"

namespace sj::python {

// `schema` is what sj_describe_operator gives, parsed. `doc` starts with the
// signature, in the form that the inspect module reads.
//
// The function runs the operator or, if it is given traced values, adds it to
// their program.
nb::object MakeOperator(const nb::dict& schema, const char* doc);

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_OPERATOR_H_
