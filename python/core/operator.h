// Operators as Python functions.

#ifndef SHAPEJIT_PYTHON_CORE_OPERATOR_H_
#define SHAPEJIT_PYTHON_CORE_OPERATOR_H_

#include "python/core/errors.h"

namespace sj::python {

// `schema` is what sj_describe_operator gives, parsed. `doc` starts with the
// signature, in the form that the inspect module reads.
//
// The function runs the operator or, if it is given stand-ins, passes it on to
// _trace.py.
nb::object MakeOperator(const nb::dict& schema, const char* doc);

// Adds the context variable that _trace.py sets while it traces a function.
void AddCurrentTrace(nb::module_& module);

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_OPERATOR_H_
