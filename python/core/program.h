// A program that is being traced, and its values.

#ifndef SHAPEJIT_PYTHON_CORE_PROGRAM_H_
#define SHAPEJIT_PYTHON_CORE_PROGRAM_H_

#include <memory>
#include <span>
#include <string>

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

  const sj_program* get() const { return handle_.get(); }

  Value AddInput(const char* type);
  // Returns the one result, or a tuple of them.
  nb::object AddCall(const char* op, std::span<const sj_arg> args,
                     size_t result_count);
  void AddOutput(const Value& value);
  // From here on it is constant, and so may be read without the GIL.
  void Seal() { sealed_ = true; }

  nb::list Guards() const;

 private:
  sj_program* Unsealed();
  Value ToValue(sj_value id);

  Owned<sj_program, sj_program_destroy> handle_;
  bool sealed_ = false;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_PROGRAM_H_
