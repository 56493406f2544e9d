// A program that is being traced, and its values.

#ifndef SHAPEJIT_PYTHON_CORE_PROGRAM_H_
#define SHAPEJIT_PYTHON_CORE_PROGRAM_H_

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "python/core/errors.h"
#include "python/core/owned.h"

namespace sj::python {

class Program;

// Stands for an array while a function is traced.
struct Value {
  std::shared_ptr<Program> program;
  sj_value id;
  sj_type type;
  std::string text;  // As in "f32[n,3]".
};

class Program : public std::enable_shared_from_this<Program> {
 public:
  Program();

  sj_program* get() const { return handle_.get(); }

  // The program that this thread is tracing, or null.
  static Program* Traced();
  // Calls function(*inputs), with this as the program that is being traced.
  nb::object Trace(const nb::callable& function, const nb::list& inputs);

  Value AddInput(const char* type);
  // Returns the one result, or a tuple of them. Arrays become constants.
  nb::object AddCall(const char* op, std::span<const sj_arg> args,
                     size_t result_count);
  void AddOutput(const Value& value);
  // From here on it is constant, and so may be read without the GIL.
  void Seal() { sealed_ = true; }

  nb::list Guards() const;
  // Its bounds and its text, as sj_program_get_size gives them.
  nb::tuple DescribeSize(sj_size size);

 private:
  using Lists = std::deque<std::vector<sj_arg>>;

  // The arguments with a value for each array, kept in `lists`.
  std::span<const sj_arg> WithConstants(const char* op,
                                        std::span<const sj_arg> args,
                                        Lists& lists);
  sj_value AddConstant(const char* op, sj_tensor tensor);
  sj_program* Unsealed();
  Value ToValue(sj_value id);

  Owned<sj_program, sj_program_destroy> handle_;
  // Copies, since a plan may be prepared long after an array has changed.
  std::deque<std::vector<std::byte>> constants_;
  bool sealed_ = false;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_PROGRAM_H_
