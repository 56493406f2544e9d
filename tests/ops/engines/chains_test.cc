// Chains with many tensors, through views and with several results give the
// bits of the eager calls, at sizes that span blocks and tiles.

#include <algorithm>
#include <deque>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// Its first dim is n in the program if `shape` has -1 there.
struct ChainInput {
  DType dtype;
  std::string type;
  Shape shape;
};

ChainInput Rows(int64_t width, DType dtype = kF32, const char* name = "f32") {
  return {dtype, name + ("[n," + std::to_string(width) + "]"), {-1, width}};
}

ChainInput Bias(int64_t width) {
  return {kF32, "f32[" + std::to_string(width) + "]", {width}};
}

Array Fetch(const TensorView& view) {
  Array array(view.dtype(), {view.shape().begin(), view.shape().end()});
  TestDevice().Copy(array.data(), view.data(), array.bytes().size());
  TestDevice().Synchronize();
  return array;
}

int KernelSteps(const Plan& plan) {
  const std::string text = plan.Describe();
  int count = 0;
  for (size_t at = 0; (at = text.find("\n    kernel ", at + 1)) != text.npos;) {
    // A step may have several kernels, each on a line of its own.
    count += text.compare(text.rfind('\n', at - 1), 5, "\n    ") != 0 ? 1 : 0;
  }
  return count;
}

// `network(caller, inputs)` makes its calls on a Program or on a Device, and
// returns a vector. Each layout is that of all inputs, and the next one that of
// the first output, and so on.
template <typename Network>
void ExpectChain(const std::vector<ChainInput>& inputs, Network network,
                 int steps,
                 const std::vector<Layout>& layouts = {Layout::kContiguous}) {
  const Device& device = TestDevice();
  Program program;
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const ChainInput& input : inputs)
    values.push_back(program.Input(input.type));
  for (const Value value : network(program, values)) program.Output(value);
  const Plan plan(device, program, {.strided = layouts.size() > 1 ? 1 : 0});
  ASSERT_EQ(KernelSteps(plan), steps) << plan.Describe();

  Random random(1);
  for (const int64_t n : {0, 1, 3, 37}) {
    for (size_t first = 0; first < layouts.size(); ++first) {
      std::deque<Placed> placed;
      std::vector<TensorView> views;
      for (auto [dtype, type, shape] : inputs) {
        if (shape.front() < 0) shape.front() = n;
        placed.emplace_back(device, random.Fractions(dtype, shape),
                            layouts[first], kPoisons[0]);
        views.push_back(placed.back().view());
      }
      std::vector<Array> expected;
      std::deque<Placed> outputs;
      std::vector<TensorView> targets;
      for (const TensorView& result : network(device, views)) {
        const Array& array = expected.emplace_back(Fetch(result));
        outputs.emplace_back(
            device, array.dtype(), array.shape(),
            layouts[(first + expected.size()) % layouts.size()], kPoisons[1]);
        targets.push_back(outputs.back().view());
      }
      const Tensor workspace = device.Allocate(
          kU8, {static_cast<int64_t>(plan.WorkspaceBytes(views))});
      plan.RunInto(views, targets, workspace.data(), workspace.bytes());
      for (size_t i = 0; i < expected.size(); ++i) {
        const auto [elements, poison_intact] = outputs[i].Read();
        EXPECT_EQ(Difference(elements, expected[i]), "")
            << "output " << i << " at n=" << n << ", "
            << NameOf(layouts[first]);
        EXPECT_TRUE(poison_intact);
      }
    }
  }
}

const std::vector<Layout> kMixedLayouts = {Layout::kContiguous,
                                           Layout::kMisaligned, Layout::kPadded,
                                           Layout::kTransposed};

// Adds the inputs from `first` on.
template <typename Caller, typename Sum, typename Inputs>
Sum AddFrom(Caller& caller, Sum sum, const Inputs& in, size_t first) {
  for (size_t i = first; i < in.size(); ++i)
    sum = caller.Call("add", {sum, in[i]});
  return sum;
}

// Whole, narrow, and broadcast each way.
std::vector<ChainInput> ManyInputs(int count, int64_t width) {
  const std::vector<ChainInput> kinds = {Rows(width), Bias(width),
                                         Rows(width, kF16, "f16"), Rows(1)};
  std::vector<ChainInput> inputs(count);
  for (int i = 0; i < count; ++i) inputs[i] = kinds[i % kinds.size()];
  return inputs;
}

Arg Sizes(const Shape& sizes) {
  return Arg::List(std::vector<Arg>(sizes.begin(), sizes.end()));
}

TEST(Chains, ReadManyTensors) {
  ExpectChain(ManyInputs(33, 131),
              [](auto& caller, const auto& in) {
                return std::vector{
                    AddFrom(caller, caller.Call("mul", {in[0], in[1]}), in, 2)};
              },
              /*steps=*/1, {Layout::kContiguous, Layout::kTransposed});
}

TEST(Chains, ReadManyTensorsAfterAProduct) {
  std::vector<ChainInput> inputs = ManyInputs(20, 40);
  inputs[1] = {kF32, "f32[40,40]", {40, 40}};
  ExpectChain(
      inputs,
      [](auto& caller, const auto& in) {
        return std::vector{
            AddFrom(caller, caller.Call("matmul", {in[0], in[1]}), in, 2)};
      },
      /*steps=*/1);
}

TEST(Chains, ReadManyTensorsAtBothEndsOfRows) {
  ExpectChain(
      ManyInputs(10, 40),
      [](auto& caller, const auto& in) {
        const auto sum = AddFrom(caller, caller.Call("neg", {in[0]}), in, 1);
        return std::vector{AddFrom(
            caller, caller.Call("layer_norm", {sum, in[1], in[5]}), in, 1)};
      },
      /*steps=*/1);
}

TEST(Chains, GoThroughViews) {
  ExpectChain(
      {Rows(24), Bias(24), Rows(1)},
      [](auto& caller, const auto& in) {
        const auto sum = caller.Call("add", {in[0], in[1]});
        const auto split = caller.Call(
            "reshape", {caller.Call("mul", {sum, in[2]}), Sizes({-1, 4, 6})});
        const auto part = caller.Call(
            "slice", {caller.Call("relu", {split}), 1, {"step", -2}});
        const auto turned = caller.Call("transpose", {part, Sizes({2, 0, 1})});
        return std::vector{caller.Call("tanh", {turned})};
      },
      /*steps=*/1, kMixedLayouts);
}

TEST(Chains, GoThroughViewsIntoAPrologue) {
  ExpectChain(
      {Rows(24), Bias(24)},
      [](auto& caller, const auto& in) {
        const auto wide = caller.Call(
            "expand", {caller.Call("add", {in[0], in[1]}), Sizes({3, -1, -1})});
        const auto turned = caller.Call("transpose", {wide, Sizes({0, 2, 1})});
        return std::vector{caller.Call("softmax", {turned, {"dim", 1}})};
      },
      /*steps=*/1);
}

TEST(Chains, WriteAnOutputThatIsTheirReshape) {
  ExpectChain({Rows(24), Bias(24), {kF32, "f32[1]", {1}}},
              [](auto& caller, const auto& in) {
                const auto flat = caller.Call(
                    "reshape",
                    {caller.Call("add", {in[0], in[1]}), Sizes({-1})});
                return std::vector{caller.Call("mul", {flat, in[2]})};
              },
              /*steps=*/1, {Layout::kContiguous, Layout::kSpaced});
}

TEST(Chains, MoveUpIntoAnEpilogue) {
  ExpectChain(
      {Rows(24),
       {kF32, "f32[24,24]", {24, 24}},
       Bias(24),
       {kF32, "f32[4,1,6]", {4, 1, 6}},
       {kF32, "f32[4,6,5]", {4, 6, 5}}},
      [](auto& caller, const auto& in) {
        const auto sum =
            caller.Call("add", {caller.Call("matmul", {in[0], in[1]}), in[2]});
        const auto heads = caller.Call(
            "transpose", {caller.Call("reshape", {sum, Sizes({-1, 4, 6})}),
                          Sizes({1, 0, 2})});
        const auto scaled = caller.Call("mul", {heads, in[3]});
        const auto gated =
            caller.Call("mul", {scaled, caller.Call("tanh", {heads})});
        return std::vector{caller.Call("matmul", {gated, in[4]})};
      },
      /*steps=*/2);
}

// With so small a divisor, fmod has to go over some elements again.
TEST(Chains, StoreSeveralResults) {
  ExpectChain(
      {Rows(131), Rows(1)},
      [](auto& caller, const auto& in) {
        const auto sum = caller.Call("add", {in[0], in[1]});
        const auto narrow = caller.Call("cast", {sum, {"dtype", "f16"}});
        const auto rest = caller.Call("fmod", {sum, 2e-7});
        const auto less = caller.Call("lt", {rest, narrow});
        return std::vector{sum, less, rest, narrow};
      },
      /*steps=*/1, kMixedLayouts);
}

// Past 32 MiB in all, results are written past the caches.
TEST(Chains, StreamSeveralLargeResults) {
  if (!TestDeviceName().starts_with("cpu")) GTEST_SKIP();
  Program program;
  const Value sum = program.Call("add", {program.Input("i64[n]"), 1});
  program.Output(sum);
  program.Output(program.Call("cast", {sum, {"dtype", "i32"}}));
  std::vector<int64_t> numbers(1'700'003);
  std::iota(numbers.begin(), numbers.end(), -1);
  const Device& device = TestDevice();
  const std::vector<Tensor> results =
      Plan(device, program)
          .Run({TensorView(numbers.data(), {std::ssize(numbers)})});
  std::iota(numbers.begin(), numbers.end(), 0);
  EXPECT_TRUE(device.Read<int64_t>(results[0]) == numbers);
  EXPECT_TRUE(std::ranges::equal(device.Read<int32_t>(results[1]), numbers));
}

}  // namespace
}  // namespace shapejit::conformance
