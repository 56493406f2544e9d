// A program that is being built. _trace.py is its only user.

#ifndef SHAPEJIT_PYTHON_CORE_PROGRAM_H_
#define SHAPEJIT_PYTHON_CORE_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "python/core/errors.h"
#include "python/core/owned.h"
#include "python/core/snapshot.h"

namespace sj::python {

// The base of Python's stand-ins and unknown sizes.
struct Symbolic {};

// One of a program's values, or one of its unknown sizes.
struct Handle {
  sj_arg arg;
};

// A size is passed and returned as an int if it is known, or else as a Handle.
class Program {
 public:
  Program();

  sj_program* get() const { return handle_.get(); }
  Snapshot& constant(size_t index) { return constants_.at(index); }

  Handle AddInput(const char* type);
  nb::object AddSizeInput(const char* symbol);
  Handle AddConstant(Snapshot snapshot);
  // These take the array with its dims in the order of `dims`.
  Handle AddArray(nb::handle array, const nb::tuple& dims);
  bool HoldsArray(size_t index, nb::handle array, const nb::tuple& dims);
  // `arguments` is by the parameters' names.
  nb::list AddCall(const char* op, const nb::dict& arguments,
                   size_t result_count);
  // `state` is an input, or null.
  void AddOutput(const Handle& value, const Handle* state);

  // Its dtype's name, its rank and its text.
  nb::tuple DescribeValue(const Handle& value);
  nb::object GetDim(const Handle& value, int32_t dim);
  // Its bounds and its text.
  nb::tuple DescribeSize(nb::handle size);
  nb::object CombineSizes(int32_t operation, nb::handle left, nb::handle right);
  int32_t CompareSizes(nb::handle left, nb::handle right) const;
  void Require(nb::handle left, int32_t orders, nb::handle right,
               const char* rule);
  nb::list Guards() const;

 private:
  Owned<sj_program, sj_program_destroy> handle_;
  std::vector<Snapshot> constants_;
};

// The address, dtype, shape and strides of an array in host memory, or None if
// `object` is no array. The names are for errors.
nb::object LayoutOf(nb::handle object, const char* function,
                    const char* parameter);

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_PROGRAM_H_
