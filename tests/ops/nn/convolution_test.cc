#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

// For images. A signal is an image of one row.
struct Geometry {
  Shape input;
  Shape weight;
  Shape stride = {1, 1};
  Shape padding = {0, 0, 0, 0};
  Shape dilation = {1, 1};
  int64_t groups = 1;
  bool transposed = false;
  Shape output_padding = {0, 0};
};

Shape ResultShape(const Geometry& g) {
  Shape shape = {g.input[0],
                 g.transposed ? g.weight[1] * g.groups : g.weight[0]};
  for (int d = 0; d < 2; ++d) {
    const int64_t span = g.dilation[d] * (g.weight[2 + d] - 1) + 1;
    const int64_t padding = g.padding[d] + g.padding[2 + d];
    shape.push_back(g.transposed
                        ? (g.input[2 + d] - 1) * g.stride[d] + span +
                              g.output_padding[d] - padding
                        : (g.input[2 + d] + padding - span) / g.stride[d] + 1);
  }
  return shape;
}

// Calls visit(the indices of an element of the input, of a weight and of the
// result) for each product. A transposed convolution has the same ones as the
// convolution of its result.
template <typename Visit>
void ForEachProduct(const Geometry& g, Visit visit) {
  const Shape many = g.transposed ? ResultShape(g) : g.input;
  const Shape few = g.transposed ? g.input : ResultShape(g);
  const int64_t taps = g.weight[2] * g.weight[3];
  for (int64_t i = 0; i < CountOf(few); ++i) {
    const int64_t plane = i / few[3] / few[2];
    const int64_t filter = plane % few[1];
    const int64_t first =
        plane / few[1] * many[1] + filter / (few[1] / g.groups) * g.weight[1];
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t y = i / few[3] % few[2] * g.stride[0] +
                        tap / g.weight[3] * g.dilation[0] - g.padding[0];
      const int64_t x = i % few[3] * g.stride[1] +
                        tap % g.weight[3] * g.dilation[1] - g.padding[1];
      if (y < 0 || y >= many[2] || x < 0 || x >= many[3]) continue;
      for (int64_t c = 0; c < g.weight[1]; ++c) {
        const int64_t j = ((first + c) * many[2] + y) * many[3] + x;
        visit(g.transposed ? i : j, (filter * g.weight[1] + c) * taps + tap,
              g.transposed ? j : i);
      }
    }
  }
}

int64_t ChannelAt(const Shape& shape, int64_t index) {
  return index / shape[3] / shape[2] % shape[1];
}

std::vector<Number> Numbers(const Array& array) {
  std::vector<Number> numbers(array.size());
  for (int64_t i = 0; i < array.size(); ++i) numbers[i] = array[i];
  return numbers;
}

Invocation CallOf(const std::string& op, const Geometry& g, const Array& input,
                  const Array& weight) {
  return {op,
          {{"input", input},
           {"weight", weight},
           {"stride", g.stride},
           {"padding", g.padding},
           {"dilation", g.dilation},
           {"groups", g.groups},
           {"transposed", g.transposed},
           {"output_padding", g.output_padding}}};
}

// Its small integers make each sum exact.
Case Convolution(const Geometry& g, DType dtype = kF32) {
  Random random(CountOf(g.input));
  const Array input = random.Integers(dtype, g.input, -9, 9);
  const Array weight = random.Integers(dtype, g.weight, -9, 9);
  const Shape shape = ResultShape(g);
  const Array bias = random.Integers(dtype, {shape[1]}, 1, 99);
  std::vector<Number> sums(CountOf(shape));
  for (int64_t i = 0; i < CountOf(shape); ++i)
    sums[i] = bias[ChannelAt(shape, i)];
  const std::vector<Number> x = Numbers(input);
  const std::vector<Number> w = Numbers(weight);
  ForEachProduct(
      g, [&](int64_t i, int64_t j, int64_t k) { sums[k] += x[i] * w[j]; });
  Case test = {CallOf("convolution", g, input, weight),
               sums.empty() ? Array(dtype, shape) : Array(dtype, shape, sums),
               {.either_zero = true}};
  test.call.arguments.emplace_back("bias", bias);
  return test;
}

// The extremes would saturate sums of 16 bits.
Case IntConvolution(const Geometry& g, DType input_dtype, DType weight_dtype,
                    bool has_weight_zeros) {
  Random random(CountOf(g.input));
  const Array input = random.Anything(input_dtype, g.input);
  const Array weight = random.Anything(weight_dtype, g.weight);
  const Shape shape = ResultShape(g);
  const Array zero(input_dtype, {}, {101});
  const Array zeros = has_weight_zeros
                          ? random.Anything(weight_dtype, {shape[1]})
                          : Array(weight_dtype, {shape[1]});
  std::vector<Number> sums(CountOf(shape));
  const std::vector<Number> x = Numbers(input);
  const std::vector<Number> w = Numbers(weight);
  const std::vector<Number> z = Numbers(zeros);
  ForEachProduct(g, [&](int64_t i, int64_t j, int64_t k) {
    sums[k] += (x[i] - 101) * (w[j] - z[ChannelAt(shape, k)]);
  });
  Case test = {CallOf("int_convolution", g, input, weight),
               {kI32, shape, sums}};
  test.call.arguments.emplace_back("input_zero_point", zero);
  if (has_weight_zeros)
    test.call.arguments.emplace_back("weight_zero_point", zeros);
  return test;
}

// One of each way of cutting the work.
const std::vector<Geometry> kGeometries = {
    {.input = {2, 5, 7, 9}, .weight = {19, 5, 3, 3}, .padding = {1, 1, 1, 1}},
    {.input = {1, 3, 12, 11},
     .weight = {8, 3, 5, 4},
     .stride = {2, 3},
     .padding = {2, 0, 1, 3}},
    // In place, with several blocks each way.
    {.input = {1, 2, 1, 300}, .weight = {70, 2, 1, 2}},
    // Taps that are further apart than a block is wide.
    {.input = {1, 4, 3, 5},
     .weight = {3, 4, 2, 3},
     .padding = {0, 40, 9, 40},
     .dilation = {9, 40}},
    // Several stretches, and more runs than one has.
    {.input = {1, 350, 1, 4}, .weight = {2, 350, 1, 2}},
    {.input = {1, 1, 9, 18}, .weight = {1, 1, 9, 9}, .dilation = {1, 2}},
    // Groups that start within a panel, and that are single channels.
    {.input = {1, 9, 4, 4},
     .weight = {33, 3, 2, 2},
     .padding = {1, 0, 0, 1},
     .groups = 3},
    {.input = {2, 23, 4, 13},
     .weight = {23, 1, 3, 3},
     .stride = {1, 2},
     .padding = {1, 1, 1, 1},
     .groups = 23},
    // Phases of several taps, and of none.
    {.input = {1, 6, 3, 4},
     .weight = {6, 9, 4, 2},
     .stride = {2, 3},
     .padding = {1, 0, 2, 1},
     .dilation = {3, 1},
     .groups = 2,
     .transposed = true,
     .output_padding = {1, 2}},
    {.input = {1, 5, 2, 9},
     .weight = {5, 1, 1, 3},
     .stride = {1, 2},
     .padding = {0, 1, 0, 1},
     .dilation = {1, 2},
     .groups = 5,
     .transposed = true,
     .output_padding = {0, 1}},
};

TEST(Convolution, IsRightInEachGeometry) {
  for (const Geometry& geometry : kGeometries) {
    SCOPED_TRACE(&geometry - kGeometries.data());
    ExpectEager(Convolution(geometry), {Layout::kContiguous});
  }
}

TEST(Convolution, TakesAnyLayout) {
  ExpectEager(Convolution({.input = {2, 3, 4, 5},
                           .weight = {2, 3, 2, 2},
                           .padding = {1, 0, 0, 1}}));
}

TEST(Convolution, SumsNarrowFloatsWideAndRoundsOnce) {
  for (const DType dtype : Sweep({kF16, kBF16, kF64})) {
    ExpectEager(Convolution(kGeometries[6], dtype), {Layout::kContiguous});
    ExpectEager(Convolution(kGeometries[7], dtype), {Layout::kContiguous});
  }
}

// Tensor cores take these.
TEST(Convolution, TakesNarrowFloatsInWideGroups) {
  for (const DType dtype : Sweep({kF16, kBF16})) {
    for (const Geometry& geometry :
         {kGeometries[1],
          kGeometries[8],
          {.input = {2, 40, 9, 8},
           .weight = {9, 40, 2, 2},
           .padding = {1, 0, 0, 1}},
          {.input = {1, 16, 3, 3}, .weight = {131, 16, 1, 1}}}) {
      ExpectEager(Convolution(geometry, dtype), {Layout::kContiguous});
    }
  }
}

TEST(Convolution, OfNothingIsItsBias) {
  ExpectEager(Convolution({.input = {1, 0, 2, 2}, .weight = {3, 0, 1, 1}}),
              {Layout::kContiguous});
  ExpectEager(Convolution({.input = {1, 2, 0, 2},
                           .weight = {3, 2, 2, 1},
                           .padding = {1, 0, 1, 0}}),
              {Layout::kContiguous});
  ExpectEager(Convolution({.input = {0, 2, 2, 2}, .weight = {3, 2, 1, 1}}),
              {Layout::kContiguous});
}

TEST(Convolution, HoldsConstantWeightsInAFormThatGivesThemBack) {
  const Geometry& g = kGeometries[8];
  const Case test = Convolution(g);
  Array weight = std::get<Array>(test.call.arguments[1].second);
  Array bias = std::get<Array>(test.call.arguments.back().second);
  const auto list = [](const Shape& numbers) {
    return Arg::List({numbers.begin(), numbers.end()});
  };
  Program program;
  program.Output(program.Call(
      "convolution", {program.Input("f32[n,6,h,w]"),
                      program.Constant({weight.data(), kF32, g.weight}),
                      program.Constant({bias.data(), kF32, bias.shape()}),
                      list(g.stride), list(g.padding), list(g.dilation), true,
                      list(g.output_padding), g.groups}));
  const Plan plan(TestDevice(), program);
  const Placed input = OnDevice(std::get<Array>(test.call.arguments[0].second));
  ExpectElements(plan.Run({input.view()})[0], test.expected);

  ASSERT_TRUE(plan.HoldsConstant(0));
  Array again(kF32, g.weight);
  plan.ReadConstant(
      0, std::as_writable_bytes(std::span(again.data(), again.bytes().size())));
  EXPECT_EQ(Difference(again, weight), "");
}

TEST(Convolution, RefusesWhatDoesNotFit) {
  const auto call = [](const Geometry& g) {
    return CallOf("convolution", g, {kF32, g.input}, {kF32, g.weight});
  };
  ExpectRefused(call({.input = {1, 4, 3, 3}, .weight = {2, 3, 1, 1}}),
                SJ_ERROR_SHAPE, {"channels of input (4)", "(3)"});
  ExpectRefused(call({.input = {1, 1, 3, 3}, .weight = {1, 1, 1, 4}}),
                SJ_ERROR_SHAPE, {"spatial dim 1", "must hold a window (4)"});
  ExpectRefused(
      call({.input = {1, 1, 3, 3}, .weight = {1, 1, 1, 1}, .stride = {1, 0}}),
      SJ_ERROR_VALUE, {"stride"});
}

TEST(IntConvolution, IsExactInEachGeometry) {
  for (const Geometry& geometry : kGeometries) {
    SCOPED_TRACE(&geometry - kGeometries.data());
    ExpectEager(IntConvolution(geometry, kI8, kI8, false),
                {Layout::kContiguous});
  }
}

// Where sums are kept in 16 bits for a while, these are the sizes round which
// that changes.
TEST(IntConvolution, IsExactForWeightsOfEachSize) {
  const Geometry geometry = {.input = {1, 16, 1, 2}, .weight = {17, 16, 1, 1}};
  for (const Number weight :
       {16, 17, -16, -17, 32, 33, -32, -33, 64, 65, -64, -65, 127, -128}) {
    Case test = {
        CallOf("int_convolution", geometry, {kI8, geometry.input, {127}},
               {kI8, geometry.weight, {weight}}),
        {kI32, ResultShape(geometry), {16 * 255 * weight}}};
    test.call.arguments.emplace_back("input_zero_point",
                                     Array(kI8, {}, {-128}));
    ExpectEager(test, {Layout::kContiguous});
  }
}

TEST(IntConvolution, TakesAZeroPointForEachChannel) {
  for (const int index : {6, 7}) {
    ExpectEager(IntConvolution(kGeometries[index], kU8, kU8, true),
                {Layout::kContiguous});
  }
}

}  // namespace
}  // namespace shapejit::conformance
