#include <cstdint>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// Sums of these depend on their order.
TEST(Deterministic, FloatSumsGiveTheSameBitsInEveryRun) {
  const Device device(Runtime({.num_threads = 3, .deterministic = 1}),
                      TestDeviceName());
  Random random(1);
  const auto place = [&](const Array& array) {
    return Placed(device, array, Layout::kContiguous, kPoisons[0]);
  };
  const Array id_values = random.Integers(kI64, {60'000}, 0, 6);
  const Array weight_values = random.Fractions(kF32, {60'000});
  const Placed ids = place(id_values);
  const Placed weights = place(weight_values);
  const Placed zeros = place(Array(kF32, {7}));
  std::vector<Number> exact(7);
  for (int64_t i = 0; i < id_values.size(); ++i)
    exact[static_cast<size_t>(id_values[i])] += weight_values[i];

  const auto expect_repeatable = [&](const char* op,
                                     const std::vector<Arg>& args) {
    const std::vector<float> first = device.Read<float>(device.Call(op, args));
    for (size_t i = 0; i < exact.size(); ++i)
      EXPECT_NEAR(first.at(i), exact[i], 0.01) << op;
    for (int run = 0; run < 4; ++run)
      EXPECT_EQ(device.Read<float>(device.Call(op, args)), first) << op;
  };
  expect_repeatable("bincount", {ids.view(), weights.view()});
  expect_repeatable("scatter_reduce",
                    {zeros.view(), 0, ids.view(), weights.view(), "sum"});
}

}  // namespace
}  // namespace shapejit::conformance
