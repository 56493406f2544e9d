#include <cstdint>
#include <vector>

#include "tests/ops/quantized/weights.h"

namespace shapejit::conformance {
namespace {

Case QuantizedGather(const QuantizedWeights& weights, const Array& indices) {
  Invocation call = weights.Call("quantized_gather", nullptr, &indices);
  call.arguments.emplace_back("width", weights.depth);
  return {call, weights.Rows(indices)};
}

// What the weights are once they have been quantised.
void ExpectRoundTrip(const Array& input, int bits, bool symmetric,
                     const Array& expected) {
  Program program;
  const std::vector<Value> parts = program.CallMany(
      "quantize",
      {program.Input("f32[n,k]"), {"bits", bits}, {"symmetric", symmetric}}, 3);
  program.Output(program.Call(
      "dequantize",
      {parts[0], parts[1], parts[2], {"bits", bits}, {"width", "k"}}));
  ExpectElements(Plan(TestDevice(), program).Run({OnDevice(input).view()})[0],
                 expected);
}

TEST(Quantize, GivesEachWeightTheNearestCode) {
  const auto row = [](const std::vector<Number>& values) {
    return Array(kF32, {2, 35}, values);
  };
  // The number of the largest magnitude decides which way the codes reach.
  ExpectRoundTrip(Array(kF32, {1, 4}, {8, -8.0 + 0.25, 2.5, 1.25}), 4, true,
                  Array(kF32, {1, 4}, {8, -7, 2, 1}));
  ExpectRoundTrip(Array(kF32, {1, 3}, {-254, 5, 9.5}), 8, true,
                  Array(kF32, {1, 3}, {-254, 4, 10}));
  ExpectRoundTrip(Array(kF32, {1, 3}, {30, 0, 6.5}), 4, false,
                  Array(kF32, {1, 3}, {30, 0, 6}));
  ExpectRoundTrip(row({0}), 8, true, row({0}));
}

TEST(Quantize, ANumberThatIsNotFiniteSpoilsOnlyItsBlock) {
  for (const Number bad : {kNan, kInf, -kInf}) {
    Array input(kF32, {1, 40}, {127});
    Array expected = input;
    input.Set(33, bad);
    for (int64_t k = 32; k < 40; ++k) expected.Set(k, kNan);
    ExpectRoundTrip(input, 8, true, expected);
  }
}

void ExpectDynamicCodes(const Array& input, const Array& codes, Number scale,
                        Number zero) {
  Program program;
  for (const Value part :
       program.CallMany("dynamic_quantize", {program.Input("f32[n]")}, 3)) {
    program.Output(part);
  }
  const auto results =
      Plan(TestDevice(), program).Run({OnDevice(input).view()});
  ExpectElements(results[0], codes);
  ExpectElements(results[1], Array(kF32, {}, {scale}));
  ExpectElements(results[2], Array(kU8, {}, {zero}));
}

TEST(DynamicQuantize, SpansAllElementsAndZero) {
  ExpectDynamicCodes(Vector(kF32, {510, 3, 5}), Vector(kU8, {255, 2, 2}), 2, 0);
  ExpectDynamicCodes(Vector(kF32, {-255, -1}), Vector(kU8, {0, 254}), 1, 255);
  ExpectDynamicCodes(Array(kF32, {0}), Array(kU8, {0}), 1, 0);
  ExpectDynamicCodes(Vector(kF32, {1, kNan}), Array(kU8, {2}), kNan, 0);
  // The two ends are in different tasks.
  Array input(kF32, {70001}, {1.25});
  Array codes(kU8, {70001}, {56});
  input.Set(3, -55);
  codes.Set(3, 0);
  input.Set(70000, 200);
  codes.Set(70000, 255);
  ExpectDynamicCodes(input, codes, 1, 55);
}

TEST(Dequantize, TakesEachKindOfWeights) {
  for (const WeightKind& kind : kWeightKinds) {
    const QuantizedWeights weights(kind, 3, 128);
    ExpectEager(
        {weights.Call("dequantize"), weights.Rows(Vector(kI64, {0, 1, 2}))});
  }
}

TEST(QuantizedGather, PicksRowsFromEitherEnd) {
  const QuantizedWeights weights({}, 19, 45);
  ExpectEager(QuantizedGather(weights, Array(kI32, {2, 2}, {18, 0, -19, -1})));
  ExpectEager(QuantizedGather(weights, Array(kI32, {0})));
  ExpectFarOffsets(QuantizedGather(weights, Vector(kI32, {18, 0, 7})));
}

TEST(QuantizedGather, RefusesAnIndexOutOfRange) {
  const Array indices = Vector(kI32, {0, 19});
  ExpectRefused(
      QuantizedWeights({}, 19, 32).Call("quantized_gather", nullptr, &indices),
      SJ_ERROR_INDEX, {"19", "out of range"});
}

}  // namespace
}  // namespace shapejit::conformance
