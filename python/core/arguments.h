// Turns Python objects into an operator's arguments.

#ifndef SHAPEJIT_PYTHON_CORE_ARGUMENTS_H_
#define SHAPEJIT_PYTHON_CORE_ARGUMENTS_H_

#include <memory_resource>
#include <span>
#include <vector>

#include "python/core/run.h"

namespace sj::python {

// Whether an argument suits its parameter is for the library to say.
class Arguments {
 public:
  // Arrays become inputs of `run`.
  Arguments(Run& run, size_t capacity);

  // The library binds an argument sooner if it has no name, so one that is
  // `in_place` among positional parameters gets none.
  void Add(nb::handle object, Role role, bool in_place = false);
  // Takes the dtypes of NumPy and PyTorch as well as names.
  void AddDType(nb::handle object, Role role);

  std::span<const sj_arg> get() const { return args_; }
  // Whether one is a stand-in or an unknown size. They cannot be used then.
  bool has_symbolic() const { return has_symbolic_; }

 private:
  sj_arg Convert(nb::handle object, Role role);
  sj_arg ConvertList(const nb::tuple& items, Role role);

  Run& run_;
  std::pmr::vector<sj_arg> args_;
  std::pmr::vector<nb::object> kept_;
  bool has_symbolic_ = false;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_ARGUMENTS_H_
