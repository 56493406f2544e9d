#include "python/core/program.h"

#include <cstdint>
#include <vector>

namespace sj::python {
namespace {

thread_local Program* traced = nullptr;

// Appends the elements that dims `dim` and beyond lead to from `first`.
void AppendElements(const sj_tensor& tensor, int dim, const std::byte* first,
                    std::vector<std::byte>& elements) {
  int64_t dense_bytes = tensor.dtype.bits / 8;
  const int64_t element_bytes = dense_bytes;
  bool dense = true;
  for (int d = tensor.ndim - 1; d >= dim; --d) {
    dense = dense && (tensor.strides == nullptr ||
                      tensor.strides[d] * element_bytes == dense_bytes);
    dense_bytes *= tensor.shape[d];
  }
  if (dense || dense_bytes == 0) {
    elements.insert(elements.end(), first, first + dense_bytes);
    return;
  }
  for (int64_t i = 0; i < tensor.shape[dim]; ++i) {
    AppendElements(tensor, dim + 1,
                   first + i * tensor.strides[dim] * element_bytes, elements);
  }
}

}  // namespace

Program::Program() {
  sj_program* created = nullptr;
  Check(sj_program_create(&created));
  handle_.reset(created);
}

Program* Program::Traced() { return traced; }

nb::object Program::Trace(const nb::callable& function,
                          const nb::list& inputs) {
  const auto restore = [outer = traced](Program* /*inner*/) { traced = outer; };
  const std::unique_ptr<Program, decltype(restore)> scope(traced = this,
                                                          restore);
  return function(*inputs);
}

Value Program::AddInput(const char* type) {
  sj_value id = 0;
  Check(sj_program_add_input(Unsealed(), type, &id));
  return ToValue(id);
}

nb::object Program::AddCall(const char* op, std::span<const sj_arg> args,
                            size_t result_count) {
  std::vector<sj_value> ids(result_count);
  Lists lists;
  const std::span<const sj_arg> given = WithConstants(op, args, lists);
  Check(sj_program_add_call(Unsealed(), op, given.data(), given.size(),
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

nb::tuple Program::DescribeSize(sj_size size) {
  int64_t least = 0;
  int64_t most = 0;
  const char* text = nullptr;
  Check(sj_program_get_size(handle_.get(), size, &least, &most, &text));
  return nb::make_tuple(std::max<int64_t>(least, 0), most, text);
}

std::span<const sj_arg> Program::WithConstants(const char* op,
                                               std::span<const sj_arg> args,
                                               Lists& lists) {
  std::vector<sj_arg>& list = lists.emplace_back(args.begin(), args.end());
  for (sj_arg& arg : list) {
    if (arg.kind == SJ_ARG_LIST) {
      arg.as.list.items =
          WithConstants(op, {arg.as.list.items, arg.as.list.count}, lists)
              .data();
    } else if (arg.kind == SJ_ARG_TENSOR) {
      arg.as.value = AddConstant(op, *arg.as.tensor);
      arg.kind = SJ_ARG_VALUE;
    }
  }
  return list;
}

sj_value Program::AddConstant(const char* op, sj_tensor tensor) {
  sj_program* const program = Unsealed();
  if (tensor.device.type != SJ_HOST) {
    Role{op, "an array in a traced call"}.Refuse(SJ_ERROR_VALUE,
                                                 "must be in host memory");
  }
  std::vector<std::byte>& copy = constants_.emplace_back();
  AppendElements(
      tensor, 0,
      static_cast<const std::byte*>(tensor.data) + tensor.byte_offset, copy);
  tensor.data = copy.data();
  tensor.strides = nullptr;
  tensor.byte_offset = 0;
  sj_value id = 0;
  Check(sj_program_add_constant(program, &tensor, &id));
  return id;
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
