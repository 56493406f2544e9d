// Carries the library's warnings to Python's module of that name.

#ifndef SHAPEJIT_PYTHON_CORE_WARNINGS_H_
#define SHAPEJIT_PYTHON_CORE_WARNINGS_H_

#include "python/core/errors.h"

namespace sj::python {

// Adds their category, and has those that are left issued at exit.
void AddWarnings(nb::module_& module);

// Makes a runtime's warnings wait for IssueWarnings. A thread that logs may
// hold a lock that one with the GIL wants, so it must not take the GIL itself.
void CollectWarnings(sj_runtime_options& options);

// Issues those that wait, each text once in a process. It runs Python code, and
// throws if a filter makes a warning an error; the others then go on waiting.
void IssueWarnings();

// Like Check, after the warnings, which may say what led to the error.
void CheckAfterWarnings(sj_error* error);

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_WARNINGS_H_
