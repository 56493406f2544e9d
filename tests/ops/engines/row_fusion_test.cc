// Neither fusion nor layout changes a bit of what the operators on rows give,
// at sizes that span blocks and tiles.

#include <string>
#include <utility>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// Runs a network one eager call at a time, on contiguous tensors.
template <typename Network>
Array RunEagerly(Network network, const Array& x, const Array& y) {
  const Device& device = TestDevice();
  const Placed placed_x(device, x, Layout::kContiguous, kPoisons[0]);
  const Placed placed_y(device, y, Layout::kContiguous, kPoisons[0]);
  const Tensor result = network(device, placed_x.view(), placed_y.view());
  Array array(result.dtype(), {result.shape().begin(), result.shape().end()});
  device.Copy(array.data(), result.data(), array.bytes().size());
  device.Synchronize();
  return array;
}

// `network(caller, x, y)` makes its calls on a Program or on a Device.
template <typename Network>
void ExpectSameBitsFused(const std::string& y_type, Network network,
                         const std::vector<std::pair<Shape, Shape>>& shapes) {
  Program program;
  const Value input = program.Input("f32[b,m,n]");
  program.Output(network(program, input, program.Input(y_type)));
  const Plan plan(TestDevice(), program, {.strided = 1});
  ASSERT_EQ(plan.Describe().find("\n  1: "), std::string::npos)
      << "not one step:\n"
      << plan.Describe();

  Random random(1);
  for (const auto& [x_shape, y_shape] : shapes) {
    const Array x = random.Fractions(kF32, x_shape);
    const Array y = random.Fractions(kF32, y_shape);
    ExpectRun(plan,
              {{"fused", {{"x", x}, {"y", y}}}, RunEagerly(network, x, y)},
              /*strided=*/true);
  }
}

Arg AsArg(int64_t dim) { return dim; }
Arg AsArg(const Shape& dims) {
  return Arg::List(std::vector<Arg>(dims.begin(), dims.end()));
}

template <typename Dims>
void ExpectSameBitsInEveryLayout(const std::string& op, const Array& x,
                                 const Dims& dim) {
  const auto network = [&](const Device& device, const TensorView& input,
                           const TensorView& /*unused*/) {
    return device.Call(op, {input, {"dim", AsArg(dim)}});
  };
  const Case test = {{op, {{"input", x}, {"dim", dim}}},
                     RunEagerly(network, x, x)};
  // The smaller ones also go from each layout to others.
  if (x.size() < 2'000) return ExpectEager(test);
  ExpectEager(test,
              {Layout::kTransposed, Layout::kChannelsLast, Layout::kPadded});
}

// Between them, these have rows that are short, end within a vector or a group
// of them, or span tiles; and few, many or very many of those side by side.
const std::vector<Shape> kLayoutShapes = {{13, 7},    {5, 300},   {35, 45},
                                          {2, 37, 3}, {100, 131}, {33, 1'030},
                                          {8'300, 2}};

TEST(RowLayouts, ReduceAlongOneDimAlike) {
  Random random(2);
  for (const Shape& shape : kLayoutShapes) {
    const Array x = random.Fractions(kF32, shape);
    for (const int64_t dim : {0, 1}) ExpectSameBitsInEveryLayout("sum", x, dim);
  }
  const Array zeros = random.Among(kF32, {41, 19}, {0.0L, -0.0L});
  ExpectSameBitsInEveryLayout("max", zeros, int64_t{0});
}

TEST(RowLayouts, ReduceAlongSeveralDimsAlike) {
  Random random(3);
  const Array x = random.Fractions(kF64, {3, 11, 9, 6});
  for (const Shape& dims :
       std::vector<Shape>{{0, 1, 2, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}}) {
    ExpectSameBitsInEveryLayout("mean", x, dims);
  }
}

TEST(RowLayouts, NormalizeAlike) {
  Random random(4);
  for (const Shape& shape : kLayoutShapes) {
    const Array x = random.Fractions(kF32, shape);
    ExpectSameBitsInEveryLayout("softmax", x, int64_t{0});
    ExpectSameBitsInEveryLayout("layer_norm", x, int64_t{1});
  }
}

TEST(RowFusion, MasksAttentionScores) {
  ExpectSameBitsFused("f32[b,1,n]",
                      [](auto& caller, const auto& x, const auto& mask) {
                        const auto scaled = caller.Call("div", {x, 0.3});
                        const auto masked = caller.Call("add", {scaled, mask});
                        return caller.Call("softmax", {masked});
                      },
                      {{{2, 55, 61}, {2, 1, 61}}, {{5, 3, 7}, {5, 1, 7}}});
}

TEST(RowFusion, NormalizesBetweenBroadcastTensors) {
  ExpectSameBitsFused("f32[n]",
                      [](auto& caller, const auto& x, const auto& y) {
                        const auto sum = caller.Call("add", {x, y});
                        const auto normal =
                            caller.Call("layer_norm", {sum, y, y});
                        return caller.Call("mul", {normal, y});
                      },
                      {{{1, 7, 384}, {384}}, {{1, 1, 8'200}, {8'200}}});
}

// With so small a divisor, fmod has to go over some blocks again.
TEST(RowFusion, ReducesBetweenFunctionsWithSlowPaths) {
  ExpectSameBitsFused("f32[b,m,1]",
                      [](auto& caller, const auto& x, const auto& y) {
                        const auto product = caller.Call("mul", {x, y});
                        const auto rest = caller.Call("fmod", {product, 1e-9});
                        const auto sum = caller.Call("sum", {rest, {"dim", 1}});
                        return caller.Call("fmod", {sum, 1e-18});
                      },
                      {{{2, 300, 9}, {2, 300, 1}}, {{1, 3, 2'100}, {1, 3, 1}}});
}

}  // namespace
}  // namespace shapejit::conformance
