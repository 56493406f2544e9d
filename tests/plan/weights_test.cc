// How much memory weights take, and when their data is read.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <numeric>
#include <vector>

#include "tests/plan/fixture.h"

namespace sj {
namespace {

class WeightsTest : public RuntimeTest {
 protected:
  static constexpr int64_t kSide = 64;
  static constexpr size_t kMatrixBytes = kSide * kSide * sizeof(float);

  // Whole numbers, so that sums are exact.
  static Floats Matrix(int seed) {
    Floats elements(kSide * kSide);
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] = (i * i + seed * i) % 7;
    return elements;
  }

  ValueId Given(const Floats& elements, DType dtype = DType::kF32) {
    return Must(program_.AddConstant(
        {dtype, {kSide, kSide}},
        reinterpret_cast<const std::byte*>(elements.data())));
  }

  Plan PrepareCounted(Coverage coverage = {}, PlanOptions options = {}) {
    return Must(counted_.Prepare(program_, *Must(counted_.GetDevice("cpu")),
                                 coverage, std::move(options)));
  }

  Floats Product(const Plan& plan) {
    Floats x(kSide);
    std::iota(x.begin(), x.end(), 0.0F);
    Floats out(kSide);
    Must(RunPlan(plan, {View(x, {1, kSide})}, {View(out, {1, kSide})}));
    return out;
  }

  size_t HeldBytes() const {
    size_t bytes = 0;
    for (const auto& [data, size] : blocks_) bytes += size;
    return bytes;
  }

  Settings CountingSettings() {
    Settings settings = Must(Settings::Resolve({}));
    settings.devices.allocate = [this](Location, size_t bytes) {
      void* const data =
          std::aligned_alloc(kAlignment, bytes + -bytes % kAlignment);
      blocks_[data] = bytes;
      return data;
    };
    settings.devices.deallocate = [this](Location, void* data) {
      blocks_.erase(data);
      std::free(data);
    };
    return settings;
  }

  std::map<void*, size_t> blocks_;
  Runtime counted_{CountingSettings()};
  const ValueId x_ = Input("f32[n,64]");
  Floats first_ = Matrix(1);
  Floats second_ = Matrix(2);
};

TEST_F(WeightsTest, AreHeldOnceForAllUsesAndPlans) {
  const ValueId weights = Given(first_);
  Must(program_.AddOutput(
      Apply("matmul", {Apply("matmul", {x_, weights}), weights})));
  auto plan = std::make_unique<Plan>(PrepareCounted());
  const Floats expected = Product(*plan);
  {
    const Plan strided = PrepareCounted({.strided = true});
    EXPECT_EQ(HeldBytes(), kMatrixBytes);
    plan.reset();
    std::ranges::fill(first_, 0);
    EXPECT_EQ(Product(strided), expected);
  }
  EXPECT_EQ(HeldBytes(), 0);
}

TEST_F(WeightsTest, ThatAreReadInTwoWaysAreHeldInOneForm) {
  const ValueId table = Given(first_);
  const ValueId hidden = Apply("matmul", {x_, table});
  Must(program_.AddOutput(
      Apply("matmul", {hidden, Apply("transpose", {table})})));
  const Plan plan = PrepareCounted();
  EXPECT_EQ(HeldBytes(), kMatrixBytes);
}

TEST_F(WeightsTest, StayNarrowBehindACast) {
  const ValueId wide = Apply("cast", {Given(first_, DType::kBF16)},
                             {{"dtype", std::string("f32")}});
  Must(program_.AddOutput(Apply("matmul", {x_, Apply("transpose", {wide})})));
  const Plan plan = PrepareCounted();
  EXPECT_EQ(HeldBytes(), kMatrixBytes / 2);
  EXPECT_EQ(std::ranges::count(plan.schedule().steps, false,
                               [](const Schedule::Step& step) {
                                 return step.view.has_value();
                               }),
            1);
}

TEST_F(WeightsTest, NewDataAtTheSameAddressIsNewWeights) {
  Must(program_.AddOutput(Apply("matmul", {x_, Given(first_)})));
  const Plan before = PrepareCounted();
  const Floats expected = Product(before);
  first_.back() += 1;
  const Plan after = PrepareCounted();
  EXPECT_EQ(Product(after).back(), expected.back() + kSide - 1);
  EXPECT_EQ(Product(before), expected);
}

TEST_F(WeightsTest, AreReleasedOneByOneAndNotReadAfterwards) {
  Floats unused = Matrix(3);
  const ValueId hidden = Apply("matmul", {x_, Given(first_)});
  const ValueId second = Given(second_);
  Given(unused);
  const ValueId sum = Apply("matmul", {hidden, Apply("neg", {second})});
  Must(program_.AddOutput(
      Apply("add", {sum, Apply("sum", {second}, {{"dim", int64_t{0}}})})));
  const Floats expected =
      Product(Must(Plan::Prepare(program_, device_, runtime_.jit())));
  std::vector<int> released;
  const auto release = [&](int index) {
    released.push_back(index);
    std::ranges::fill(*std::array{&first_, &second_, &unused}.at(index), -1);
  };
  EXPECT_EQ(Product(PrepareCounted({}, {.release_constant = release})),
            expected);
  EXPECT_THAT(released, ElementsAre(2, 0, 1));
}

TEST_F(WeightsTest, OfOnePlanServeAnotherOnAnyDevice) {
  const ValueId hidden =
      Apply("matmul", {x_, Apply("transpose", {Given(first_)})});
  Must(program_.AddOutput(
      Apply("matmul", {hidden, Apply("neg", {Given(second_)})})));
  const Plan donor = PrepareCounted();
  const Floats expected = Product(donor);
  first_ = second_ = Floats(first_.size());
  const Plan strided = PrepareCounted({.strided = true}, {.donor = &donor});
  EXPECT_EQ(HeldBytes(), 2 * kMatrixBytes);
  EXPECT_EQ(Product(strided), expected);
  const Plan simulated = Must(runtime_.Prepare(
      program_, *Must(runtime_.GetDevice("sim")), {}, {.donor = &donor}));
  const Plan back =
      Must(runtime_.Prepare(program_, device_, {}, {.donor = &simulated}));
  EXPECT_EQ(Product(back), expected);
}

TEST_F(WeightsTest, BadDataInAConstantIsReportedWhenThePlanIsPrepared) {
  const int64_t index = kSide;
  const ValueId ids = Must(program_.AddConstant(
      {DType::kI64, {1}}, reinterpret_cast<const std::byte*>(&index)));
  Must(program_.AddOutput(
      Apply("add", {x_, Apply("gather", {Given(first_), ids})})));
  SJ_EXPECT_ERROR(Plan::Prepare(program_, device_, runtime_.jit()), kIndexError,
                  "64");
}

TEST_F(WeightsTest, ThatShareOnlyAScaleAreMadeOneByOne) {
  constexpr int64_t kWide = 512;
  constexpr size_t kBytes = kSide * kWide * sizeof(float);
  const auto constant = [&](const Floats& elements, Shape shape) {
    return Must(program_.AddConstant(
        {DType::kF32, std::move(shape)},
        reinterpret_cast<const std::byte*>(elements.data())));
  };
  std::array data = {Floats{-2}, Floats(kSide * kWide, 1),
                     Floats(kSide * kWide, 3)};
  const ValueId scale = Apply("neg", {constant(data[0], {})});
  const ValueId up = Apply("mul", {constant(data[1], {kSide, kWide}), scale});
  const ValueId down = Apply("mul", {constant(data[2], {kWide, kSide}), scale});
  const ValueId y = Apply("matmul", {Apply("matmul", {x_, up}), down});
  Must(program_.AddOutput(Apply("mul", {y, scale})));
  size_t peak = 0;
  const auto release = [&](int index) {
    peak = std::max(peak, HeldBytes());
    std::ranges::fill(data.at(index), 0);
  };
  const Plan plan = PrepareCounted({}, {.release_constant = release});
  EXPECT_LE(peak, 3 * kBytes + kAlignment);
  const Floats expected(kSide, kSide * (kSide - 1) * kWide * 12);
  EXPECT_EQ(Product(plan), expected);
  EXPECT_EQ(
      Product(Must(runtime_.Prepare(program_, device_, {}, {.donor = &plan}))),
      expected);
}

}  // namespace
}  // namespace sj
