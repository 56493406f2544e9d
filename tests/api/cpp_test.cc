#include <sys/mman.h>

#include <cfenv>
#include <functional>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "shapejit/shapejit.hpp"

namespace shapejit {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;
using Ids = std::vector<int64_t>;

sj_error_code CodeThrownBy(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.code();
  }
  return SJ_OK;
}

TEST(CppApi, CallsOperatorsOnADeviceThatOutlivesItsRuntime) {
  const Device device{Runtime()};
  const Tensor counts =
      device.Call("bincount", {Ids{0, 1, 1, 3}, {"minlength", 5}});
  EXPECT_THAT(counts.shape(), ElementsAre(5));
  EXPECT_THAT(device.Read<int64_t>(counts), ElementsAre(1, 2, 0, 1, 0));

  const Floats matrix = {5, 6, 7, 8};
  Floats out(4);
  device.CallInto("fmod", {TensorView(matrix.data(), {2, 2}, {1, 2}), 4.5},
                  {TensorView(out.data(), {2, 2})});
  EXPECT_THAT(out, ElementsAre(0.5, 2.5, 1.5, 3.5));
}

TEST(CppApi, AViewKeepsATensorAliveAndConstMemoryIsNoOutput) {
  const Device device{Runtime()};
  const TensorView view = device.Call("fmod", {Floats{5, 7}, 4});
  EXPECT_THAT(device.Read<float>(device.Call("fmod", {view, 2})),
              ElementsAre(1, 1));

  const Floats constant = {0, 0};
  EXPECT_EQ(
      CodeThrownBy([&] { device.CallInto("fmod", {view, 2}, {constant}); }),
      SJ_ERROR_VALUE);
}

TEST(CppApi, TakesNoneButNoKeywordByPositionAndNoForeignValue) {
  Program program;
  const Value ids = program.Input("i64[n]");
  const Value counts =
      program.Call("bincount", {ids, std::nullopt, 0, {"length", 5}});
  EXPECT_EQ(CodeThrownBy([&] { program.Call("one_hot", {ids, ids}); }),
            SJ_ERROR_VALUE);

  Program other;
  other.Input("i64[7]");
  EXPECT_EQ(CodeThrownBy([&] { other.Call("bincount", {ids}); }),
            SJ_ERROR_VALUE);

  program.Output(counts);
  const Plan plan(Device(Runtime()), program);
  EXPECT_EQ(plan.OutputTypes({Ids{1, 2}}).at(0).shape[0], 5);
}

TEST(CppApi, CopiesOnlyTheElementsOfAnInputThatTheOutputOverlaps) {
  constexpr int64_t kPage = 1 << 16;
  auto* const pages =
      static_cast<char*>(mmap(nullptr, 3 * kPage, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + kPage, kPage, PROT_NONE), 0);
  auto* const data = reinterpret_cast<float*>(pages);
  constexpr int64_t kStride = 2 * kPage / sizeof(float);
  data[1] = 5;
  data[1 + kStride] = 7;
  Device(Runtime()).CallInto("fmod", {TensorView(data + 1, {2}, {kStride}), 4},
                             {TensorView(data, {2})});
  EXPECT_THAT(std::span(data, 2), ElementsAre(1, 3));
  munmap(pages, 3 * kPage);
}

TEST(CppApi, EveryThreadUsesTheCallersRoundingMode) {
  const Device device(Runtime({.num_threads = 4}));
  // 2^24 + 1 lies between two floats.
  const Ids odd(1 << 20, (1 << 24) + 1);
  const auto as_floats = [&] {
    return device.Read<float>(device.Call("fmod", {odd, 1e9}));
  };
  EXPECT_EQ(as_floats(), Floats(odd.size(), 1 << 24));
  std::fesetround(FE_UPWARD);
  const Floats rounded_up = as_floats();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(rounded_up, Floats(odd.size(), (1 << 24) + 2));
}

TEST(CppApi, PreparesOnceAndRunsAtAnyLength) {
  Program program;
  const Value ids = program.Input("i64[n]");
  const Value weights = program.Input("f32[m]");
  const Value sums = program.Call("bincount", {ids, weights, {"length", 3}});
  program.Output(program.Call("fmod", {sums, 10}));
  EXPECT_EQ(program.TypeOf(sums), "f32[3]");
  EXPECT_THAT(program.Guards(), ElementsAre(HasSubstr("(m) must equal")));

  const Runtime runtime;
  const Device device(runtime);
  const Stream stream = device.CreateStream();
  const Plan plan(device, program);
  EXPECT_FALSE(plan.has_data_dependent_size());
  const sj_stats before = runtime.stats();
  for (const int n : {0, 7, 1003}) {
    const Tensor out = plan.Run({Ids(n, 1), Floats(n, 1)}, stream).front();
    EXPECT_THAT(device.Read<float>(out, stream), ElementsAre(0, n % 10, 0));
  }
  EXPECT_EQ(runtime.stats().compiles, before.compiles);
  EXPECT_EQ(runtime.stats().disk_hits, before.disk_hits);
  EXPECT_EQ(CodeThrownBy([&] { plan.Run({Ids(2), Floats(3)}); }),
            SJ_ERROR_SHAPE);
}

TEST(CppApi, EvaluatesASizeForSomeRun) {
  Program program;
  const Size n = program.ShapeOf(program.Input("f32[n]")).front();
  const Size past = program.SizeInput("past");
  const Size size = FloorDiv(n - past, 2);
  EXPECT_EQ(program.Evaluate(size, {{n, 3}, {past, 8}}), -3);
  EXPECT_EQ(CodeThrownBy([&] { program.Evaluate(size, {{n, 3}}); }),
            SJ_ERROR_VALUE);
  EXPECT_EQ(CodeThrownBy([&] { program.Evaluate(n, {{size, 3}}); }),
            SJ_ERROR_VALUE);
}

TEST(CppApi, ARunStopsBetweenStepsWhenAsked) {
  Program program;
  const Value sums = program.Call("cumsum", {program.Input("f32[2]"), 0});
  program.Output(sums);
  program.Output(program.Call("cumsum", {sums, 0}));
  const Plan plan(Device(Runtime()), program);
  const Floats input = {1, 2};
  Floats first(2);
  Floats second(2);
  const std::vector<TensorView> views = {
      input, {first.data(), {2}}, {second.data(), {2}}};
  const sj_tensor inputs = views[0].c_tensor();
  const std::vector outputs = {views[1].c_tensor(), views[2].c_tensor()};
  int32_t asked = 0;
  const sj_run_options options = {
      .struct_size = sizeof(sj_run_options),
      .should_stop =
          [](void* count) { return (*static_cast<int32_t*>(count))++; },
      .stop_context = &asked};
  sj_error* const error =
      sj_plan_run(plan.get(), &inputs, 1, outputs.data(), 2, &options);
  EXPECT_EQ(sj_error_get_code(error), SJ_ERROR_STOPPED);
  sj_error_destroy(error);
  EXPECT_THAT(first, ElementsAre(1, 3));
  EXPECT_THAT(second, ElementsAre(0, 0));
}

TEST(CppApi, ThrowsEachKindOfError) {
  const Device device{Runtime()};
  const auto call = [&](const char* op, const std::vector<Arg>& args) {
    return CodeThrownBy([&] { device.Call(op, args); });
  };
  EXPECT_EQ(call("bincount", {Ids{-1}}), SJ_ERROR_VALUE);
  EXPECT_EQ(call("bincount", {Floats{1}}), SJ_ERROR_TYPE);
  EXPECT_EQ(call("one_hot", {Ids{1}, 2, {"axis", 5}}), SJ_ERROR_INDEX);
  EXPECT_EQ(call("one_hot", {Ids{1}, int64_t{1} << 62}), SJ_ERROR_SHAPE);
  EXPECT_EQ(call("one_hot", {Ids{1}, int64_t{1} << 58}), SJ_ERROR_MEMORY);
  EXPECT_EQ(CodeThrownBy([&] { device.Allocate(kF32, {-1}); }), SJ_ERROR_SHAPE);
  EXPECT_EQ(CodeThrownBy([&] { device.Read<int>(device.Allocate(kF32, {1})); }),
            SJ_ERROR_TYPE);

  const Device cold{Runtime({.cache_dir = "", .compile = SJ_COMPILE_NEVER})};
  EXPECT_EQ(CodeThrownBy([&] { cold.Call("fmod", {Floats{1}, 2}); }),
            SJ_ERROR_CACHE_MISS);
}

TEST(CppApi, RefusesAnotherRuntimesStream) {
  const Device device{Runtime()};
  const Stream foreign = Device(Runtime()).CreateStream();
  EXPECT_EQ(CodeThrownBy([&] { device.Call("fmod", {Floats{1}, 2}, foreign); }),
            SJ_ERROR_VALUE);
  EXPECT_EQ(CodeThrownBy([&] { Event(device).Wait(foreign); }), SJ_ERROR_VALUE);
}

TEST(CppApi, LogsToTheCallbackAndNowhereElse) {
  std::vector<std::string> lines;
  const Device device{
      Runtime({.log_level = SJ_LOG_INFO,
               .log =
                   [](void* context, int32_t level, const char* line) {
                     EXPECT_EQ(level, SJ_LOG_INFO);
                     static_cast<decltype(lines)*>(context)->emplace_back(line);
                   },
               .log_context = &lines})};
  testing::internal::CaptureStderr();
  device.Call("fmod", {Floats{1}, 2});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(lines, testing::Contains(HasSubstr("fmod")));
}

}  // namespace
}  // namespace shapejit
