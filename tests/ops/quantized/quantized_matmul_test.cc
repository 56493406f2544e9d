#include <cstdint>
#include <string>
#include <vector>

#include "tests/ops/quantized/weights.h"

namespace shapejit::conformance {
namespace {

// Small integers, with 127 in every block, so that rounding to int8 changes
// nothing and sums are exact.
Array ExactActivations(const Shape& shape, DType dtype = kF32) {
  Array input = Random(2).Integers(dtype, shape, -20, 20);
  for (int64_t i = 0; i < input.size(); ++i) {
    if (i % shape.back() % 16 == 0) input.Set(i, i % 3 == 0 ? 127 : -127);
  }
  return input;
}

Case QuantizedMatmul(const Array& input, const QuantizedWeights& weights,
                     const std::string& activations) {
  Shape shape = input.shape();
  const int64_t columns = shape.back() = weights.rows();
  std::vector<Number> right(columns * weights.depth);
  for (int64_t i = 0; i < std::ssize(right); ++i) {
    right[i] = weights.At(i / weights.depth, i % weights.depth);
  }
  Array result(input.dtype(), shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    Number sum = 0;
    for (int64_t k = 0; k < weights.depth; ++k) {
      sum += input[i / columns * weights.depth + k] *
             right[i % columns * weights.depth + k];
    }
    result.Set(i, sum);
  }
  Invocation call = weights.Call("quantized_matmul", &input);
  call.arguments.emplace_back("activations", activations);
  return {call, result, {.either_zero = true}};
}

const std::vector<std::string> kActivations = {"float", "int8"};

TEST(QuantizedMatmul, TakesEachKindOfWeightsWithOneRowOrMany) {
  for (const WeightKind& kind : kWeightKinds) {
    const QuantizedWeights weights(kind, 35, 75);
    for (const std::string& activations : kActivations) {
      for (const int64_t rows : {1, 2, 7, 13}) {
        ExpectEager(
            QuantizedMatmul(ExactActivations({rows, 75}), weights, activations),
            {Layout::kContiguous});
      }
    }
  }
}

TEST(QuantizedMatmul, TakesVectorsBatchesAndEmptyTensorsInAnyLayout) {
  for (const Shape& shape :
       std::vector<Shape>{{40}, {2, 3, 40}, {0, 40}, {3, 0}}) {
    ExpectEager(QuantizedMatmul(ExactActivations(shape), {{}, 5, shape.back()},
                                "int8"));
  }
}

TEST(QuantizedMatmul, SumsSeveralStretchesAndRoundsOnce) {
  for (const std::string& activations : kActivations) {
    ExpectEager(QuantizedMatmul(ExactActivations({5, 1100}, kBF16),
                                {{}, 17, 1100}, activations),
                {Layout::kContiguous});
  }
}

// Only the first of a block's activations is large, and the others round to 0.
TEST(QuantizedMatmul, RoundsBlocksOfAnyLengthTogether) {
  for (const int64_t block_size : {128, 2048}) {
    const QuantizedWeights weights({.block_size = block_size}, 3, 2100);
    Array rounded(kF32, {2100});
    Array input(kF32, {2100}, {0.25});
    for (int64_t k = 0; k < 2100; k += block_size) {
      rounded.Set(k, 127);
      input.Set(k, 127);
    }
    Case test = QuantizedMatmul(rounded, weights, "int8");
    test.call.arguments[0].second = input;
    ExpectEager(test, {Layout::kContiguous});
  }
}

// No narrow sum may overflow.
TEST(QuantizedMatmul, TakesTheLargestCodesWithTheLargestActivations) {
  for (const WeightKind& kind : {kWeightKinds[0], kWeightKinds[1]}) {
    QuantizedWeights weights(kind, 3, 64);
    weights.codes = Array(kU8, weights.codes.shape(), {255});
    for (const Number activation : {127, -127}) {
      for (const int64_t rows : {1, 12}) {
        ExpectEager(QuantizedMatmul(Array(kF32, {rows, 64}, {activation}),
                                    weights, "int8"),
                    {Layout::kContiguous});
      }
    }
  }
}

TEST(QuantizedMatmul, RoundsEachBlockOfActivationsHalfToEven) {
  const QuantizedWeights weights({}, 3, 32);
  Case test =
      QuantizedMatmul(Array(kF32, {32}, {127, 2, 2, 0}), weights, "int8");
  test.call.arguments[0].second = Array(kF32, {32}, {127, 1.5, 2.5, -0.4});
  ExpectEager(test, {Layout::kContiguous});
}

TEST(QuantizedMatmul, ANumberThatIsNotFiniteSpoilsOnlyItsRow) {
  for (const Number bad : {kNan, kInf}) {
    Array input = ExactActivations({3, 64});
    input.Set(70, kNan);
    Case test = QuantizedMatmul(input, {{}, 3, 64}, "int8");
    input.Set(70, bad);
    test.call.arguments[0].second = input;
    ExpectEager(test, {Layout::kContiguous});
  }
}

TEST(QuantizedMatmul, ReachesFarElements) {
  ExpectFarOffsets(
      QuantizedMatmul(ExactActivations({3, 40}), {{}, 3, 40}, "float"));
}

TEST(QuantizedMatmul, SharesConstantWeightsWithALookup) {
  for (const WeightKind& kind : {kWeightKinds[0], kWeightKinds[3]}) {
    QuantizedWeights weights(kind, 147, 70);
    Program program;
    const auto constant = [&](Array& x) {
      return program.Constant({x.data(), x.dtype(), x.shape()});
    };
    const Value codes = constant(weights.codes);
    const Value scales = constant(weights.scales);
    const Arg zeros =
        weights.zeros ? Arg(constant(*weights.zeros)) : Arg(std::nullopt);
    const Arg bits = {"bits", kind.bits};
    const Arg block_size = {"block_size", kind.block_size};
    program.Output(program.Call(
        "neg", {program.Call("quantized_matmul", {program.Input("f32[n,70]"),
                                                  codes,
                                                  scales,
                                                  zeros,
                                                  bits,
                                                  block_size,
                                                  {"activations", "int8"}})}));
    program.Output(program.Call("quantized_gather", {codes,
                                                     scales,
                                                     program.Input("i32[3]"),
                                                     zeros,
                                                     bits,
                                                     block_size,
                                                     {"width", 70}}));
    const Plan plan(TestDevice(), program);
    const Array indices = Vector(kI32, {146, 0, -130});
    for (const int64_t rows : {1, 3, 6, 151}) {
      const Array input = ExactActivations({rows, 70});
      Array expected = QuantizedMatmul(input, weights, "int8").expected;
      for (int64_t i = 0; i < expected.size(); ++i)
        expected.Set(i, -expected[i]);
      const auto results =
          plan.Run({OnDevice(input).view(), OnDevice(indices).view()});
      ExpectElements(results[0], expected);
      ExpectElements(results[1], weights.Rows(indices));
    }
  }
}

TEST(QuantizedMatmul, RefusesWeightsThatDoNotFit) {
  const Array input(kF32, {2, 70});
  ExpectRefused(QuantizedWeights({}, 3, 40).Call("quantized_matmul", &input),
                SJ_ERROR_SHAPE, {"codes dim 1 (32)", "48", "70 weights"});
  ExpectRefused(QuantizedWeights({.block_size = 24}, 3, 70)
                    .Call("quantized_matmul", &input),
                SJ_ERROR_VALUE, {"block_size", "24"});
}

}  // namespace
}  // namespace shapejit::conformance
