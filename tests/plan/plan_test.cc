#include "plan/plan.h"

#include <algorithm>
#include <array>
#include <string>

#include "tests/plan/allocations.h"
#include "tests/plan/fixture.h"
#include "tests/support/concurrency.h"

namespace sj {
namespace {

class PlanTest : public RuntimeTest {
 protected:
  // x % 100 % 99 % ..., in `steps` steps.
  ValueId Chain(int steps, absl::string_view type = "f32[n]") {
    ValueId value = Input(type);
    for (int i = 0; i < steps; ++i) {
      value = Apply("fmod", {value}, {{"other", 100.0 - i}});
    }
    return value;
  }

  // Sums values by id, then adds the sums into a base by group.
  ValueId GroupedSums() {
    const ValueId ids = Input("i64[n]");
    const ValueId values = Input("f32[n]");
    const ValueId base = Input("f32[3]");
    const ValueId groups = Input("i64[4]");
    const ValueId sums =
        Apply("bincount", {ids, values}, {{"length", int64_t{4}}});
    return Apply("scatter_reduce", {base, groups, sums},
                 {{"dim", int64_t{0}}, {"reduce", std::string("sum")}});
  }

  const Floats base_ = {10, 20, 30};
  const Ids groups_ = {0, 2, 2, 0};
};

TEST_F(PlanTest, RunsAtAnySizeWithoutCompilingOrAllocating) {
  const Plan plan = Prepare(GroupedSums());
  const int64_t fetches = Fetches();
  bool threads_started = false;
  for (const int n : {400000, 0, 4, 1000, 400000}) {
    Ids ids(n);
    for (int i = 0; i < n; ++i) ids[i] = i % 4;
    const Floats ones(n, 1);
    Floats out(3);
    const std::array inputs = {View(ids), View(ones), View(base_),
                               View(groups_)};
    const std::array outputs = {View(out)};
    std::vector<std::byte> workspace(
        Must(plan.SizesFor(inputs)).workspace_bytes);
    const int64_t before = AllocationCount();
    Must(plan.Run(
        {inputs, outputs, NeverAllocate, nullptr, absl::MakeSpan(workspace)}));
    const int64_t allocations = AllocationCount() - before;
    if (std::exchange(threads_started, true)) {
      EXPECT_EQ(allocations, 0) << n;
    }
    EXPECT_THAT(out, ElementsAre(10 + n / 2, 20, 30 + n / 2));
  }
  EXPECT_EQ(Fetches(), fetches);
}

TEST(AllocationCount, SeesAnAllocation) {
  const int64_t before = AllocationCount();
  const Ids ids(100);
  EXPECT_GT(AllocationCount(), before);
}

TEST_F(PlanTest, RunsOnManyThreadsAtOnce) {
  const Plan plan = Prepare(Chain(3));
  constexpr int kThreads = 8;
  std::vector<Floats> data(kThreads);
  std::vector<TensorView> views(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    data[i].resize(1 + i * 20000);
    views[i] = View(data[i]);
  }
  OnThreads(kThreads, [&](int i) {
    for (int round = 0; round < 5; ++round) {
      std::ranges::fill(data[i], 100 + i + round);
      Must(RunPlan(plan, {views[i]}, {views[i]}));
      ASSERT_TRUE(data[i] == Floats(data[i].size(), i + round));
    }
  });
}

TEST_F(PlanTest, AGuardFailsAsInferenceWouldHaveBeforeAnyWrite) {
  const ValueId a = Input("f32[n]");
  const ValueId b = Input("f32[m]");
  const ValueId first = Apply("fmod", {a, a});
  Must(program_.AddOutput(first));
  const Plan plan = Prepare(Apply("fmod", {first, b}));
  const absl::Status concrete = program_
                                    .AddCall("fmod", {TensorAt(0), TensorAt(1)},
                                             {Input("f32[3]"), Input("f32[2]")})
                                    .status();
  SJ_EXPECT_ERROR(concrete, kShapeError, "input dim 0 (3) and other dim 0 (2)");
  Floats early(3, -1);
  Floats late(3, -1);
  EXPECT_EQ(RunPlan(plan, {View(Floats(3, 1)), View(Floats(2, 1))},
                    {View(early), View(late)}),
            concrete);
  EXPECT_THAT(early, Each(-1));
}

TEST_F(PlanTest, ChecksTensorsAgainstTheirTypes) {
  const Plan plan = Prepare(Chain(1, "f32[n%2<=8,n+1]"));
  const Floats in(200);
  Floats out(200);
  const auto run = [&](const TensorView& input, const Ids& shape = {2, 3}) {
    return RunPlan(plan, {input}, {View(out, shape)});
  };
  SJ_EXPECT_OK(run(View(in, {2, 3})));
  SJ_EXPECT_ERROR(run(View(in, {2, 4})), kShapeError,
                  "input 0 (input of fmod) is f32[2,4] but must be "
                  "f32[n%2<=8,n+1], here f32[2,3]");
  SJ_EXPECT_ERROR(run(View(in, {3, 4})), kShapeError, "n%2");
  SJ_EXPECT_ERROR(run(View(in, {10, 11})), kShapeError, "<=8");
  SJ_EXPECT_ERROR(run(View(in, {2})), kShapeError, "is f32[2]");
  SJ_EXPECT_ERROR(run(View(Ids(6), {2, 3})), kTypeError, "is i64[2,3]");
  SJ_EXPECT_ERROR(run(View(in, {2, 3}), {3, 2}), kShapeError,
                  "output 0 (out of fmod) is f32[3,2]");
  SJ_EXPECT_ERROR(RunPlan(plan, {}, {View(out)}), kValueError,
                  "the number of inputs is 0 but must be 1");
}

TEST_F(PlanTest, ALongChainReusesItsWorkspace) {
  const Plan plan = Prepare(Chain(20), {.passes = kRequiredPasses});
  const Floats in(1000, 185);
  Floats out(1000);
  const int64_t bytes = Must(plan.SizesFor({View(in)})).workspace_bytes;
  EXPECT_LT(bytes, 2 * 4000);
  SJ_EXPECT_OK(RunPlan(plan, {View(in)}, {View(out)}));
  EXPECT_THAT(out, Each(0));
  std::vector<std::byte> small(bytes - 1);
  SJ_EXPECT_ERROR(plan.Run({{View(in)},
                            {View(out)},
                            NeverAllocate,
                            nullptr,
                            absl::MakeSpan(small)}),
                  kValueError, absl::StrCat("these inputs need ", bytes));
  SJ_EXPECT_ERROR(plan.SizesFor({View(in, {(int64_t{1} << 61) - 1})}),
                  kShapeError, "overflows");
}

TEST_F(PlanTest, AValueKeepsItsMemoryUntilItsLastReader) {
  const ValueId kept = Chain(1);
  ValueId divisor = kept;
  for (const double modulus : {30.0, 20.0, 9.0}) {
    divisor = Apply("fmod", {divisor}, {{"other", modulus}});
  }
  const Plan plan =
      Prepare(Apply("fmod", {kept, divisor}), {.passes = kRequiredPasses});
  Floats out(2);
  SJ_EXPECT_OK(RunPlan(plan, {View(Floats{157, 244})}, {View(out)}));
  EXPECT_THAT(out, ElementsAre(57 % 7, 44 % 5));
}

TEST_F(PlanTest, AMeasuredSizeReachesLaterNodesAndTheirGuards) {
  const ValueId counts = Apply("bincount", {Input("i64[n]")});
  const Plan plan = Prepare(Apply("fmod", {counts, Input("i64[m]")}));
  EXPECT_TRUE(plan.has_measured_size());
  Ids out;
  const auto allocate = [&](int /*index*/, const TensorView& view) {
    if (view.count > 100) return NeverAllocate(0, view);
    out.resize(view.count);
    return absl::StatusOr<void*>(out.data());
  };
  const auto run = [&](const Ids& ids, const Ids& divisors) {
    return RunPlan(plan, {View(ids), View(divisors)}, {{.rank = kUnallocated}},
                   allocate);
  };
  SJ_EXPECT_OK(run({2, 0, 2, 2, 0}, {2}));
  EXPECT_THAT(out, ElementsAre(0, 0, 1));
  SJ_EXPECT_OK(run({}, {2}));
  EXPECT_THAT(out, IsEmpty());
  SJ_EXPECT_ERROR(run({4}, {2, 2}), kShapeError, "input dim 0 (5)");
  SJ_EXPECT_ERROR(run({-3}, {2}), kValueError, "-3");
  SJ_EXPECT_ERROR(run({int64_t{1} << 58}, {2}), kMemoryError,
                  "i64[288230376151711745]: no memory for you");
  SJ_EXPECT_ERROR(run({kUnbounded}, {2}), kShapeError, "bincount");
  EXPECT_EQ(
      Must(plan.SizesFor({View(groups_), View(groups_)})).outputs[0].ToString(),
      "i64[-1]");
}

TEST_F(PlanTest, TakesStridesOnlyIfPreparedForThem) {
  const Plan dense = Prepare(Chain(1));
  const Plan strided = Must(Plan::Prepare(program_, device_, runtime_.jit(),
                                          {.strided = {true, true}}));
  const Floats in = {101, 102, 103};
  const TensorView backwards = View(in, {2}, {-2}, 2);
  Floats out(2);
  SJ_EXPECT_ERROR(RunPlan(dense, {backwards}, {View(out)}), kValueError,
                  "not prepared for strided");
  SJ_EXPECT_OK(RunPlan(dense, {View(in, {2}, {1})}, {View(out)}));
  SJ_EXPECT_OK(RunPlan(strided, {backwards}, {View(out)}));
  EXPECT_THAT(out, ElementsAre(3, 1));
  SJ_EXPECT_ERROR(RunPlan(strided, {backwards}, {View(out, {2}, {0})}),
                  kValueError, "its elements may overlap");
}

TEST_F(PlanTest, WorksInPlaceButMakesNoCopy) {
  const Plan plan = Prepare(Chain(1));
  Floats data = {101, 102, 103};
  SJ_EXPECT_ERROR(RunPlan(plan, {View(data, {2})}, {View(data, {2}, {}, 1)}),
                  kValueError, "needs a copy");
  SJ_EXPECT_OK(RunPlan(plan, {View(data)}, {View(data)}));
  EXPECT_THAT(data, ElementsAre(1, 2, 3));
}

TEST_F(PlanTest, AnOutputMustNotOverwriteWhatIsStillNeeded) {
  const ValueId first = Chain(1);
  Must(program_.AddOutput(first));
  const Plan plan = Prepare(Apply("fmod", {program_.inputs()[0], first}),
                            {.passes = kRequiredPasses});
  const TensorView a = View(base_);
  Floats out(3);
  SJ_EXPECT_ERROR(RunPlan(plan, {a}, {a, View(out)}), kValueError,
                  "overlaps input 0");
  SJ_EXPECT_ERROR(RunPlan(plan, {a}, {View(out), View(out)}), kValueError,
                  "overlaps output 0");
}

TEST_F(PlanTest, RefusesAProgramThatCannotRun) {
  const ValueId result = Chain(1, "f32[2*n]");
  SJ_EXPECT_ERROR(Plan::Prepare(program_, device_, runtime_.jit()), kValueError,
                  "no outputs");
  SJ_EXPECT_ERROR(program_.AddOutput(2), kValueError, "no value 2");
  Must(program_.AddOutput(result));
  SJ_EXPECT_ERROR(Plan::Prepare(program_, device_, runtime_.jit()), kShapeError,
                  "no input has n as a whole dim");
}

}  // namespace
}  // namespace sj
