#include "python/core/program.h"

#include <array>
#include <span>
#include <utility>

#include "python/core/arguments.h"
#include "python/core/run.h"
#include "python/core/tuple.h"

namespace sj::python {
namespace {

Handle ToHandle(sj_value value) {
  return {{.kind = SJ_ARG_VALUE, .as = {.value = value}}};
}

nb::object FromSize(sj_size size) {
  if (size.unknown == 0) return nb::int_(size.number);
  return nb::cast(Handle{{.kind = SJ_ARG_SIZE, .as = {.size = size}}});
}

sj_size ToSize(nb::handle size) {
  if (nb::isinstance<Handle>(size)) return nb::cast<Handle>(size).arg.as.size;
  int64_t number = 0;
  if (!nb::try_cast(size, number)) {
    Raise(SJ_ERROR_SHAPE, "a size overflows 64 bits");
  }
  return {.number = number};
}

// Null if `object` is no array.
const sj_tensor* ViewOnHost(Run& run, nb::handle object, Role role) {
  const sj_tensor* const tensor = run.AddInput(object, role.parameter);
  if (tensor != nullptr && tensor->device.type != SJ_HOST) {
    role.Refuse(SJ_ERROR_VALUE, "must be in host memory to be a constant");
  }
  return tensor;
}

// Returns use(tensor), for `array` with its dims in the order of `dims`.
template <typename Use>
auto WithPermuted(nb::handle array, const nb::tuple& dims, Use use) {
  const Role role = {"jit", "a constant"};
  Run run(role.function, 0);
  const sj_tensor* const viewed = ViewOnHost(run, array, role);
  if (viewed == nullptr || std::cmp_not_equal(viewed->ndim, dims.size())) {
    role.Refuse(SJ_ERROR_VALUE, "changed while it was read");
  }
  const std::array given_strides = StridesOf(*viewed);
  std::array<int64_t, SJ_MAX_RANK> shape = {};
  std::array<int64_t, SJ_MAX_RANK> strides = {};
  for (size_t d = 0; d < dims.size(); ++d) {
    const auto from = nb::cast<size_t>(dims[d]);
    strides[d] = given_strides.at(from);
    shape[d] = viewed->shape[from];
  }
  sj_tensor tensor = *viewed;
  tensor.shape = shape.data();
  tensor.strides = strides.data();
  return use(tensor);
}

}  // namespace

Program::Program() {
  sj_program* created = nullptr;
  Check(sj_program_create(&created));
  handle_.reset(created);
}

Handle Program::AddInput(const char* type) {
  sj_value value = 0;
  Check(sj_program_add_input(get(), type, &value));
  return ToHandle(value);
}

nb::object Program::AddSizeInput(const char* symbol) {
  sj_size size = {};
  Check(sj_program_add_size_input(get(), symbol, &size));
  return FromSize(size);
}

Handle Program::AddConstant(Snapshot snapshot) {
  const sj_tensor tensor =
      constants_.emplace_back(std::move(snapshot)).tensor();
  sj_value value = 0;
  sj_error* const error = sj_program_add_constant(get(), &tensor, &value);
  if (error != nullptr) constants_.pop_back();
  Check(error);
  return ToHandle(value);
}

Handle Program::AddArray(nb::handle array, const nb::tuple& dims) {
  return WithPermuted(array, dims, [&](const sj_tensor& tensor) {
    Snapshot snapshot(tensor);
    snapshot.CopyFrom(tensor);
    return AddConstant(std::move(snapshot));
  });
}

bool Program::HoldsArray(size_t index, nb::handle array,
                         const nb::tuple& dims) {
  return WithPermuted(array, dims, [&](const sj_tensor& tensor) {
    return constant(index).Equals(tensor);
  });
}

nb::list Program::AddCall(const char* op, const nb::dict& arguments,
                          size_t result_count) {
  Run run(op, result_count);
  Arguments converted(run, arguments.size());
  for (const auto [name, argument] : arguments) {
    converted.Add(argument, {op, nb::cast<const char*>(name)});
  }
  const std::span<const sj_arg> args = converted.get();
  std::vector<sj_value> values(result_count);
  Check(sj_program_add_call(get(), op, args.data(), args.size(), values.data(),
                            values.size()));
  nb::list results;
  for (const sj_value value : values) results.append(ToHandle(value));
  return results;
}

void Program::AddOutput(const Handle& value, const Handle* state) {
  Check(state == nullptr ? sj_program_add_output(get(), value.arg.as.value)
                         : sj_program_add_state_output(
                               get(), value.arg.as.value, state->arg.as.value));
}

nb::tuple Program::DescribeValue(const Handle& value) {
  sj_type type = {};
  const char* text = nullptr;
  Check(sj_program_get_type(get(), value.arg.as.value, &type, &text));
  return nb::make_tuple(NameOf(type.dtype), type.ndim, text);
}

nb::object Program::GetDim(const Handle& value, int32_t dim) {
  sj_size size = {};
  Check(sj_program_get_dim(get(), value.arg.as.value, dim, &size));
  return FromSize(size);
}

nb::tuple Program::DescribeSize(nb::handle size) {
  int64_t least = 0;
  int64_t most = 0;
  const char* text = nullptr;
  Check(sj_program_get_size(get(), ToSize(size), &least, &most, &text));
  return nb::make_tuple(least, most, text);
}

nb::object Program::CombineSizes(int32_t operation, nb::handle left,
                                 nb::handle right) {
  sj_size size = {};
  Check(sj_program_combine_sizes(get(), operation, ToSize(left), ToSize(right),
                                 &size));
  return FromSize(size);
}

int32_t Program::CompareSizes(nb::handle left, nb::handle right) const {
  int32_t orders = 0;
  Check(sj_program_compare_sizes(get(), ToSize(left), ToSize(right), &orders));
  return orders;
}

void Program::Require(nb::handle left, int32_t orders, nb::handle right,
                      const char* rule) {
  Check(sj_program_require(get(), ToSize(left), orders, ToSize(right), rule));
}

nb::list Program::Guards() const {
  nb::list guards;
  while (const char* guard = sj_program_get_guard(get(), guards.size())) {
    guards.append(guard);
  }
  return guards;
}

nb::object LayoutOf(nb::handle object, const char* function,
                    const char* parameter) {
  Run run(function, 0);
  const sj_tensor* const tensor =
      ViewOnHost(run, object, {function, parameter});
  if (tensor == nullptr) return nb::none();
  const sj_dtype dtype = tensor->dtype;
  return nb::make_tuple(
      reinterpret_cast<uintptr_t>(tensor->data) + tensor->byte_offset,
      nb::make_tuple(dtype.code, dtype.bits, dtype.lanes),
      ToTuple(tensor->shape, tensor->ndim),
      ToTuple(StridesOf(*tensor).data(), tensor->ndim));
}

}  // namespace sj::python
