#include <vector>

#include "api/convert.h"
#include "api/handles.h"

namespace sj {
namespace {

absl::Status AddCall(sj_program& handle, const char* op_name,
                     absl::Span<const sj_arg> args,
                     absl::Span<sj_value> results) {
  SJ_ASSIGN_OR_RETURN(const Op* op, FindOp(op_name));
  if (results.size() != op->result_count) {
    return Error(kValueError, op_name, ": result_count is ", results.size(),
                 " but must be ", op->result_count);
  }
  std::vector<NamedArgument> arguments;
  std::vector<ValueId> tensors;
  const auto add_tensor = [&tensors](const sj_arg& arg) {
    tensors.push_back(arg.as.value);
    return static_cast<int>(tensors.size()) - 1;
  };
  for (const sj_arg& arg : args) {
    auto argument = ToArgument(arg, SJ_ARG_VALUE, add_tensor);
    SJ_RETURN_IF_ERROR(Annotate(op_name, argument.status()));
    arguments.push_back(*std::move(argument));
  }
  SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> values,
                      handle.program.AddCall(op_name, arguments, tensors));
  std::ranges::copy(values, results.begin());
  for (const Guard& guard : handle.program.nodes().back().inferred.guards) {
    if (!guard.IsOverflowCheck()) handle.guards.push_back(guard.ToString());
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace sj

sj_error* sj_program_create(sj_program** program) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    *program = new sj_program;
    return absl::OkStatus();
  });
}

void sj_program_destroy(sj_program* program) { delete program; }

sj_error* sj_program_add_input(sj_program* program, const char* type,
                               sj_value* value) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(type);
    SJ_REQUIRE_POINTER(value);
    SJ_ASSIGN_OR_RETURN(*value, program->program.AddInput(type));
    return absl::OkStatus();
  });
}

sj_error* sj_program_add_call(sj_program* program, const char* op,
                              const sj_arg* args, size_t arg_count,
                              sj_value* results, size_t result_count) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(op);
    SJ_RETURN_IF_ERROR(sj::CheckList("args", args, arg_count));
    SJ_RETURN_IF_ERROR(sj::CheckList("results", results, result_count));
    return sj::AddCall(*program, op, {args, arg_count},
                       {results, result_count});
  });
}

sj_error* sj_program_add_output(sj_program* program, sj_value value) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    return program->program.AddOutput(value);
  });
}

sj_error* sj_program_get_type(sj_program* program, sj_value value,
                              sj_type* type, const char** text) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_RETURN_IF_ERROR(program->program.CheckValue(value));
    const sj::TensorType& inferred = program->program.type(value);
    if (type != nullptr) *type = sj::ToCType(inferred);
    if (text != nullptr) {
      *text = program->type_texts.try_emplace(value, inferred.ToString())
                  .first->second.c_str();
    }
    return absl::OkStatus();
  });
}

const char* sj_program_get_guard(const sj_program* program, size_t index) {
  if (program == nullptr || index >= program->guards.size()) return nullptr;
  return program->guards[index].c_str();
}
