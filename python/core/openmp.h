// Runs kernels on the threads of a library that uses OpenMP. Those spin after
// each of its operators, so threads of our own would have to fight them for
// cores.

#ifndef SHAPEJIT_PYTHON_CORE_OPENMP_H_
#define SHAPEJIT_PYTHON_CORE_OPENMP_H_

#include <cstdint>

#include "shapejit/shapejit.h"

namespace sj::python {

// `address` is that of GOMP_parallel, which every OpenMP runtime for Linux has.
void BorrowOpenMpThreads(uintptr_t address, sj_runtime_options& options);

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_OPENMP_H_
