#include <algorithm>
#include <atomic>
#include <vector>

#include "api/convert.h"
#include "api/handles.h"

namespace sj {
namespace {

absl::StatusOr<ValueId> AddConstant(Program& program, const sj_tensor& tensor) {
  const size_t index = program.constants().size();
  const std::string name = absl::StrCat("constant ", index);
  TensorView view;
  SJ_RETURN_IF_ERROR(
      ToView(tensor, {.name = "the host"}, "constant", index, view));
  SJ_RETURN_IF_ERROR(Annotate(name, Normalize(view)));
  if (!view.contiguous()) return Error(kValueError, name, " is not contiguous");
  return program.AddConstant(view.Type(), view.data);
}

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
  const auto resolve = [&](const sj_arg& arg) -> absl::StatusOr<Argument> {
    if (arg.kind == SJ_ARG_TENSOR) {
      return Error(kTypeError, "a program takes its own values, not tensors");
    }
    if (arg.kind == SJ_ARG_SIZE) {
      SJ_ASSIGN_OR_RETURN(const Dim size, ToDim(handle, arg.as.size));
      return SizeArgument(size);
    }
    SJ_ASSIGN_OR_RETURN(tensors.emplace_back(),
                        ToValueId(handle, arg.as.value));
    return TensorArgument{static_cast<int>(tensors.size()) - 1};
  };
  for (const sj_arg& arg : args) {
    auto argument = ToArgument(arg, resolve);
    SJ_RETURN_IF_ERROR(Annotate(op_name, argument.status()));
    arguments.push_back(*std::move(argument));
  }
  const size_t requirements = handle.program.requirements().size();
  SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> values,
                      handle.program.AddCall(op_name, arguments, tensors));
  std::ranges::transform(values, results.begin(),
                         [&](ValueId id) { return handle.tag + id; });
  ListGuards(handle, handle.program.nodes().back().inferred().guards);
  ListGuards(handle, handle.program.requirements().subspan(requirements));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ValueId> ToValueId(const sj_program& handle, sj_value value) {
  if (value >> kTagShift != handle.tag >> kTagShift) {
    return Error(kValueError, "the program has no value ", value,
                 "; is it another program's?");
  }
  const auto id = static_cast<ValueId>(value);
  SJ_RETURN_IF_ERROR(handle.program.CheckValue(id));
  return id;
}

void ListGuards(sj_program& handle, absl::Span<const Guard> guards) {
  for (const Guard& guard : guards) {
    if (!guard.IsOverflowCheck()) handle.guards.push_back(guard.ToString());
  }
}

}  // namespace sj

sj_error* sj_program_create(sj_program** program) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    static constinit std::atomic<uint32_t> created = 0;
    *program = new sj_program{.tag = sj_value{created++ % INT32_MAX + 1}
                                     << sj::kTagShift};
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
    SJ_ASSIGN_OR_RETURN(const sj::ValueId id, program->program.AddInput(type));
    *value = program->tag + id;
    return absl::OkStatus();
  });
}

sj_error* sj_program_add_constant(sj_program* program, const sj_tensor* tensor,
                                  sj_value* value) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(tensor);
    SJ_REQUIRE_POINTER(value);
    SJ_ASSIGN_OR_RETURN(const sj::ValueId id,
                        sj::AddConstant(program->program, *tensor));
    *value = program->tag + id;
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
    SJ_ASSIGN_OR_RETURN(const sj::ValueId id, sj::ToValueId(*program, value));
    return program->program.AddOutput(id);
  });
}

sj_error* sj_program_add_state_output(sj_program* program, sj_value value,
                                      sj_value input) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_ASSIGN_OR_RETURN(const sj::ValueId id, sj::ToValueId(*program, value));
    SJ_ASSIGN_OR_RETURN(const sj::ValueId state,
                        sj::ToValueId(*program, input));
    return program->program.AddOutput(id, state);
  });
}

sj_error* sj_program_get_type(sj_program* program, sj_value value,
                              sj_type* type, const char** text) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_ASSIGN_OR_RETURN(const sj::ValueId id, sj::ToValueId(*program, value));
    const sj::TensorType& inferred = program->program.type(id);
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
