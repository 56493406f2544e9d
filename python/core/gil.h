// Lets other Python threads run while the library works. All the state of this
// module is guarded by the GIL.

#ifndef SHAPEJIT_PYTHON_CORE_GIL_H_
#define SHAPEJIT_PYTHON_CORE_GIL_H_

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace sj::python {

inline void TakeGil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (const abi::__forced_unwind&) {
    // Before 3.14, an interpreter that is exiting unwinds a daemon thread here,
    // which would abort the process. The thread waits for the exit instead.
    while (true) pause();
  }
}

// Returns work(), which must not throw.
template <typename Work>
auto WithoutGil(Work work) {
  PyThreadState* const thread = PyEval_SaveThread();
  const auto result = work();
  TakeGil(thread);
  return result;
}

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_GIL_H_
