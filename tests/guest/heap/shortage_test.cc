#include <array>
#include <cstdint>
#include <limits>
#include <string>

#include "tests/guest/engine.h"
#include "tests/guest/heap/heap.h"

namespace shapejit::guest {
namespace {

// A runtime's whole life through the C API, in which the heap refuses some
// requests. A call that fails for it is made again, and must then succeed.
class Shortage {
 public:
  Shortage(int64_t granted, int64_t refused)
      : first_(HeapRequests() + granted) {
    RefuseHeapRequests(first_, refused);
  }
  ~Shortage() { RefuseHeapRequests(0, 0); }

  // Returns whether the shortage came before the end.
  bool Live(const sj_runtime_options& options, bool with_plan) {
    sj_runtime* runtime = nullptr;
    sj_device* device = nullptr;
    Retry([&] { return sj_runtime_create(&options, &runtime); });
    Retry([&] { return sj_device_open(runtime, "cpu", &device); });
    if (with_plan) {
      RunPlan(device);
    } else {
      CallEagerly(device);
    }
    sj_device_destroy(device);
    sj_runtime_destroy(runtime);
    RefuseHeapRequests(0, 0);
    const bool came = HeapRequests() > first_;
    EXPECT_EQ(data_, (std::array<float, 3>{1, -3, 6}));
    return came;
  }

 private:
  template <typename Call>
  void Retry(Call call) {
    sj_error* const error = call();
    if (error == nullptr) return;
    RefuseHeapRequests(0, 0);
    const std::string message = sj_error_get_message(error);
    EXPECT_THAT(message, testing::HasSubstr("memory"));
    sj_error_destroy(error);
    detail::Check(call());
  }

  void CallEagerly(sj_device* device) {
    const std::array args = {
        sj_arg{.kind = SJ_ARG_TENSOR, .as = {.tensor = &tensor_}}, kFour};
    Retry([&] {
      return sj_call(device, "fmod", args.data(), 2, &tensor_, 1, nullptr);
    });
  }

  void RunPlan(sj_device* device) {
    sj_program* program = nullptr;
    sj_plan* plan = nullptr;
    std::array args = {sj_arg{.kind = SJ_ARG_VALUE}, kFour};
    sj_value result = 0;
    const char* text = nullptr;
    size_t bytes = 0;
    Retry([&] { return sj_program_create(&program); });
    Retry([&] {
      return sj_program_add_input(program, "f32[n]", &args[0].as.value);
    });
    Retry([&] {
      return sj_program_add_call(program, "fmod", args.data(), 2, &result, 1);
    });
    Retry([&] { return sj_program_get_type(program, result, nullptr, &text); });
    Retry([&] { return sj_program_add_output(program, result); });
    Retry([&] { return sj_plan_create(device, program, nullptr, &plan); });
    Retry([&] { return sj_plan_describe(plan, &text); });
    Retry([&] {
      return sj_plan_get_sizes(plan, &tensor_, 1, &bytes, nullptr, 0);
    });
    Retry([&] { return sj_plan_run(plan, &tensor_, 1, &tensor_, 1, nullptr); });
    sj_plan_destroy(plan);
    sj_program_destroy(program);
  }

  static constexpr sj_arg kFour = {.kind = SJ_ARG_INT, .as = {.integer = 4}};

  int64_t first_;
  std::array<float, 3> data_ = {9, -7, 6};
  int64_t size_ = 2;
  sj_tensor tensor_ = {data_.data(), {SJ_HOST, 0}, 1, kF32, &size_};
};

// Each takes a cached kernel, and is short of one request or of all the rest.
class HeapShortage : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(, HeapShortage,
                         testing::Values(1,
                                         std::numeric_limits<int64_t>::max()));

TEST_P(HeapShortage, AtAnyPointCostsAnErrorAndNothingElse) {
  const sj_runtime_options options = {.struct_size = sizeof(options)};
  for (const bool with_plan : {false, true}) {
    Shortage(0, 0).Live(options, with_plan);
    int64_t granted = 0;
    while (Shortage(granted, GetParam()).Live(options, with_plan)) {
      ASSERT_FALSE(HasFailure()) << "after " << granted << " requests";
      ++granted;
    }
    EXPECT_GT(granted, 100);
  }
}

}  // namespace
}  // namespace shapejit::guest
