#ifndef SHAPEJIT_TESTS_PLAN_FIXTURE_H_
#define SHAPEJIT_TESTS_PLAN_FIXTURE_H_

#include <cstddef>
#include <deque>
#include <type_traits>
#include <utility>
#include <vector>

#include "graph/program.h"
#include "plan/plan.h"
#include "session/runtime.h"
#include "tests/support/matchers.h"

namespace sj {

using Floats = std::vector<float>;
using Ids = std::vector<int64_t>;

inline NamedArgument TensorAt(int index) { return {"", TensorArgument{index}}; }

inline absl::StatusOr<void*> NeverAllocate(int /*index*/,
                                           const TensorView& /*view*/) {
  return Error(kMemoryError, "no memory for you");
}

// A runtime on the tests' shared disk cache, and a program to fill in.
class RuntimeTest : public testing::Test {
 protected:
  // By default, all the elements as one dim. Not thread-safe.
  template <typename T>
  TensorView View(const std::vector<T>& elements, Ids shape = {},
                  Ids strides = {}, int64_t offset = 0) {
    if (shape.empty()) shape = {std::ssize(elements)};
    return {.data = reinterpret_cast<std::byte*>(
                const_cast<T*>(elements.data()) + offset),
            .sizes = dims_.emplace_back(shape).data(),
            .strides = strides.empty()
                           ? nullptr
                           : dims_.emplace_back(std::move(strides)).data(),
            .rank = static_cast<int32_t>(shape.size()),
            .dtype = std::is_same_v<T, float> ? DType::kF32 : DType::kI64};
  }

  ValueId Input(absl::string_view type) {
    return Must(program_.AddInput(type));
  }

  ValueId Apply(absl::string_view op, absl::Span<const ValueId> tensors,
                std::vector<NamedArgument> attributes = {}) {
    for (int i = 0; i < std::ssize(tensors); ++i) {
      attributes.push_back(TensorAt(i));
    }
    return Must(program_.AddCall(op, attributes, tensors)).front();
  }

  Plan Prepare(ValueId output, const PlanOptions& options = {}) {
    Must(program_.AddOutput(output));
    return Must(Plan::Prepare(program_, device_, runtime_.jit(), options));
  }

  // With a workspace of exactly the size asked for, and as misaligned as any.
  static absl::Status RunPlan(const Plan& plan,
                              absl::Span<const TensorView> inputs,
                              absl::Span<const TensorView> outputs,
                              AllocateOutput allocate = NeverAllocate) {
    const absl::StatusOr<Executor::Sizes> sizes = plan.SizesFor(inputs);
    const size_t bytes = sizes.ok() ? sizes->workspace_bytes : 0;
    constexpr std::byte kUntouched{0xa5};
    std::vector<std::byte> memory(bytes + 2 * kAlignment, kUntouched);
    const size_t start =
        -reinterpret_cast<uintptr_t>(memory.data()) % kAlignment + 1;
    absl::Status status = plan.Run(
        {inputs, outputs, allocate, nullptr, {memory.data() + start, bytes}});
    EXPECT_EQ(memory[start - 1], kUntouched);
    EXPECT_EQ(memory[start + bytes], kUntouched);
    return status;
  }

  // Kernels that came from a compiler or from the disk.
  int64_t Fetches() const {
    return runtime_.stats().compiles + runtime_.stats().disk_hits;
  }

  Runtime runtime_{Must(Settings::Resolve({.num_threads = 3}))};
  Device& device_ = *Must(runtime_.GetDevice("cpu"));
  Program program_;

 private:
  std::deque<Ids> dims_;
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_PLAN_FIXTURE_H_
