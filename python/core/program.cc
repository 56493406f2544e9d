#include "python/core/program.h"

#include <vector>

namespace sj::python {

Program::Program() {
  sj_program* created = nullptr;
  Check(sj_program_create(&created));
  handle_.reset(created);
}

Value Program::AddInput(const char* type) {
  sj_value id = 0;
  Check(sj_program_add_input(Unsealed(), type, &id));
  return ToValue(id);
}

nb::object Program::AddCall(const char* op, std::span<const sj_arg> args,
                            size_t result_count) {
  std::vector<sj_value> ids(result_count);
  Check(sj_program_add_call(Unsealed(), op, args.data(), args.size(),
                            ids.data(), ids.size()));
  if (result_count == 1) return nb::cast(ToValue(ids.front()));
  nb::list results;
  for (const sj_value id : ids) results.append(ToValue(id));
  return nb::tuple(results);
}

void Program::AddOutput(const Value& value) {
  if (value.program.get() != this) {
    Raise(SJ_ERROR_VALUE, "a result is a value of another trace");
  }
  Check(sj_program_add_output(Unsealed(), value.id));
}

nb::list Program::Guards() const {
  nb::list guards;
  while (const char* guard = sj_program_get_guard(get(), guards.size())) {
    guards.append(guard);
  }
  return guards;
}

sj_program* Program::Unsealed() {
  if (sealed_) Raise(SJ_ERROR_VALUE, "a value was used after its trace ended");
  return handle_.get();
}

Value Program::ToValue(sj_value id) {
  Value value = {.program = shared_from_this(), .id = id};
  const char* text = nullptr;
  Check(sj_program_get_type(handle_.get(), id, &value.type, &text));
  value.text = text;
  return value;
}

}  // namespace sj::python
