// Programs, and the plans that run them.

#ifndef SHAPEJIT_CPP_PROGRAM_HPP_
#define SHAPEJIT_CPP_PROGRAM_HPP_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "shapejit/cpp/arguments.hpp"
#include "shapejit/cpp/device.hpp"
#include "shapejit/cpp/error.hpp"
#include "shapejit/cpp/profile.hpp"
#include "shapejit/cpp/size.hpp"
#include "shapejit/cpp/tensor.hpp"
#include "shapejit/shapejit.h"

namespace shapejit {

class Program {
 public:
  Program() : handle_(detail::Make(sj_program_destroy, sj_program_create)) {}

  Value Input(const std::string& type) {
    sj_value value = 0;
    detail::Check(sj_program_add_input(get(), type.c_str(), &value));
    return Value{value};
  }

  // An input that is one integer, as in "past<=4096". For a run, pass it as
  // TensorView(&past, {}).
  Size SizeInput(const std::string& symbol) {
    sj_size size{};
    detail::Check(sj_program_add_size_input(get(), symbol.c_str(), &size));
    return {handle_, size};
  }

  // The data must stay as it is until the program's plans have been created.
  Value Constant(const TensorView& tensor) {
    const sj_tensor c_tensor = tensor.c_tensor();
    sj_value value = 0;
    detail::Check(sj_program_add_constant(get(), &c_tensor, &value));
    return Value{value};
  }

  // Adds an operator that has one result.
  Value Call(const std::string& op, detail::List<Arg> args) {
    return CallMany(op, args, 1).front();
  }

  // Adds one that has several.
  std::vector<Value> CallMany(const std::string& op, detail::List<Arg> args,
                              size_t result_count) {
    detail::CArgs c_args(args);
    std::vector<sj_value> results(result_count);
    detail::Check(sj_program_add_call(get(), op.c_str(), c_args.data(),
                                      c_args.size(), results.data(),
                                      results.size()));
    std::vector<Value> values(result_count);
    std::ranges::transform(results, values.begin(),
                           [](sj_value result) { return Value{result}; });
    return values;
  }

  void Output(Value value) {
    detail::Check(sj_program_add_output(get(), static_cast<sj_value>(value)));
  }

  // An output that is the memory of `input`.
  void StateOutput(Value value, Value input) {
    detail::Check(sj_program_add_state_output(
        get(), static_cast<sj_value>(value), static_cast<sj_value>(input)));
  }

  // A rule for each run to check, as sj_program_require describes it.
  void Require(const Size& left, int32_t orders, const Size& right,
               const std::string& rule) {
    detail::Check(sj_program_require(get(), left.get(), orders, right.get(),
                                     rule.c_str()));
  }

  // What a size is in a run where these symbols have these values.
  int64_t Evaluate(const Size& size,
                   detail::List<std::pair<Size, int64_t>> bindings) const {
    std::vector<sj_size> symbols;
    std::vector<int64_t> values;
    for (const auto& [symbol, value] : bindings) {
      symbols.push_back(symbol.get());
      values.push_back(value);
    }
    int64_t result = 0;
    detail::Check(sj_program_evaluate_size(get(), size.get(), symbols.data(),
                                           values.data(), symbols.size(),
                                           &result));
    return result;
  }

  DType DTypeOf(Value value) const { return CTypeOf(value).dtype; }

  std::vector<Size> ShapeOf(Value value) const {
    std::vector<Size> shape(CTypeOf(value).ndim);
    for (int32_t d = 0; d < std::ssize(shape); ++d) {
      sj_size size{};
      detail::Check(
          sj_program_get_dim(get(), static_cast<sj_value>(value), d, &size));
      shape[d] = {handle_, size};
    }
    return shape;
  }

  // As in "f32[n,3]".
  std::string TypeOf(Value value) const {
    const char* text = nullptr;
    detail::Check(sj_program_get_type(get(), static_cast<sj_value>(value),
                                      nullptr, &text));
    return text;
  }

  std::vector<std::string> Guards() const {
    std::vector<std::string> guards;
    while (const char* guard = sj_program_get_guard(get(), guards.size())) {
      guards.emplace_back(guard);
    }
    return guards;
  }

  sj_program* get() const { return handle_.get(); }

 private:
  sj_type CTypeOf(Value value) const {
    sj_type type{};
    detail::Check(sj_program_get_type(get(), static_cast<sj_value>(value),
                                      &type, nullptr));
    return type;
  }

  std::shared_ptr<sj_program> handle_;
};

class Plan {
 public:
  // `options.struct_size` need not be set.
  Plan(Device device, const Program& program, sj_plan_options options = {})
      : device_(std::move(device)) {
    options.struct_size = sizeof(options);
    handle_ = detail::Make(sj_plan_destroy, sj_plan_create, device_.get(),
                           program.get(), &options);
  }

  // The kernels, guards and workspace, in words.
  std::string Describe() const {
    const char* text = nullptr;
    detail::Check(sj_plan_describe(get(), &text));
    return text;
  }

  bool HoldsConstant(size_t index) const {
    return sj_plan_holds_constant(get(), index) != 0;
  }

  // Copies a constant back into contiguous host memory of its size.
  void ReadConstant(size_t index, std::span<std::byte> to) const {
    detail::Check(sj_plan_read_constant(get(), index, to.data(), to.size()));
  }

  Profile NewProfile() const { return Profile(get()); }

  bool has_data_dependent_size() const {
    return sj_plan_has_data_dependent_size(get()) != 0;
  }

  size_t WorkspaceBytes(detail::List<TensorView> inputs) const {
    detail::CTensors c_inputs(inputs);
    size_t bytes = 0;
    detail::Check(sj_plan_get_sizes(get(), c_inputs.data(), c_inputs.size(),
                                    &bytes, nullptr, 0));
    return bytes;
  }

  // A dim that depends on data is -1.
  std::vector<sj_type> OutputTypes(detail::List<TensorView> inputs) const {
    detail::CTensors c_inputs(inputs);
    std::vector<sj_type> types(sj_plan_get_output_count(get()));
    detail::Check(sj_plan_get_sizes(get(), c_inputs.data(), c_inputs.size(),
                                    nullptr, types.data(), types.size()));
    return types;
  }

  // Runs into the caller's outputs and workspace, with no allocation.
  void RunInto(detail::List<TensorView> inputs,
               detail::List<TensorView> outputs, void* workspace = nullptr,
               size_t workspace_bytes = 0, const Stream& stream = {},
               const Profile& profile = {}) const {
    detail::CTensors c_inputs(inputs);
    detail::COutputs c_outputs(outputs);
    sj_run_options options = Device::Options(stream);
    options.profile = profile.get();
    options.workspace = workspace;
    options.workspace_bytes = workspace_bytes;
    detail::Check(sj_plan_run(get(), c_inputs.data(), c_inputs.size(),
                              c_outputs.data(), c_outputs.size(), &options));
  }

  // Allocates the outputs and a workspace, and runs. An output that is state is
  // a view of its input.
  std::vector<Tensor> Run(detail::List<TensorView> inputs,
                          const Stream& stream = {},
                          const Profile& profile = {}) const {
    const Tensor workspace =
        device_.Allocate(kU8, {static_cast<int64_t>(WorkspaceBytes(inputs))});
    detail::CTensors c_inputs(inputs);
    const size_t count = sj_plan_get_output_count(get());
    for (size_t i = 0; i < count; ++i) {
      const TensorView* state = StateOf(i, inputs);
      if (state != nullptr && !state->writable()) {
        throw Error(SJ_ERROR_VALUE,
                    "an input that is state is a view of const memory");
      }
    }
    std::vector<Tensor> outputs =
        device_.Allocating(count, stream, [&](sj_run_options& options) {
          options.workspace = workspace.data();
          options.workspace_bytes = workspace.bytes();
          options.profile = profile.get();
          return sj_plan_run(get(), c_inputs.data(), c_inputs.size(), nullptr,
                             count, &options);
        });
    for (size_t i = 0; i < count; ++i) {
      if (const TensorView* state = StateOf(i, inputs))
        outputs[i] = Tensor(*state);
    }
    return outputs;
  }

  sj_plan* get() const { return handle_.get(); }

 private:
  const TensorView* StateOf(size_t output,
                            detail::List<TensorView> inputs) const {
    const int64_t input = sj_plan_get_state_input(get(), output);
    return input >= 0 ? &inputs[input] : nullptr;
  }

  Device device_;
  std::shared_ptr<sj_plan> handle_;
};

}  // namespace shapejit

#endif  // SHAPEJIT_CPP_PROGRAM_HPP_
