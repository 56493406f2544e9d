// The logical operators, the comparisons and bitwise_and.

#include <array>
#include <string>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// `operands` is the dtype that both are expected to be converted to.
Case Binary(const std::string& op, const Operand& input, const Operand& other,
            DType operands) {
  Array a = AsArray(input, operands).Cast(operands);
  Array b = AsArray(other, operands).Cast(operands);
  Array result(op == "bitwise_and" ? operands : kBool,
               BroadcastShape(a.shape(), b.shape()));
  a = a.Expand(result.shape());
  b = b.Expand(result.shape());
  for (int64_t i = 0; i < result.size(); ++i) {
    if (op == "bitwise_and" || op == "logical_and") {
      result.Set(i, static_cast<int64_t>(a[i]) & static_cast<int64_t>(b[i]));
    } else if (op == "logical_or") {
      result.Set(i, a[i] + b[i] > 0 ? 1 : 0);
    } else if (op == "lt" || op == "gt") {
      result.Set(i, (op == "lt" ? a[i] < b[i] : a[i] > b[i]) ? 1 : 0);
    } else if (op == "le" || op == "ge") {
      result.Set(i, (op == "le" ? a[i] <= b[i] : a[i] >= b[i]) ? 1 : 0);
    } else {
      result.Set(i, (a[i] == b[i]) == (op == "eq") ? 1 : 0);
    }
  }
  return {{op, {{"input", input}, {"other", other}}}, result};
}

Case LogicalNot(const Array& input, DType out = kBool) {
  Array result(out, input.shape());
  for (int64_t i = 0; i < result.size(); ++i)
    result.Set(i, input[i] == 0 ? 1 : 0);
  return {{"logical_not", {{"input", input}}}, result};
}

Array EdgeColumn(DType dtype) {
  const std::vector<Number> edges = EdgeValues(dtype);
  return {dtype, {std::ssize(edges), 1}, edges};
}

Array EdgeRow(DType dtype) { return Vector(dtype, EdgeValues(dtype)); }

TEST(Logical, TakesAnythingButZeroAsTrue) {
  ExpectEager(Giving(
      Binary("logical_and", Vector(kI32, {2}), Vector(kI32, {1}), kBool), {1}));
  ExpectEager(
      Giving(LogicalNot(Vector(kF32, {kNan, -0.0, 0, 1e-45})), {0, 1, 1, 0}));
  // Promoted to f16, 1e-30 would be zero.
  ExpectEager(
      Giving(Binary("logical_and", Vector(kF16, {1}), 1e-30, kBool), {1}));
  ExpectEager(
      Giving(Binary("logical_xor", Vector(kU8, {0, 1}), 256, kBool), {1, 0}));
}

TEST(Logical, TestsEachInputInItsOwnDType) {
  const std::array ops = {"logical_and", "logical_or", "logical_xor"};
  size_t turn = 0;
  for (const DType dtype : Sweep(kAllDTypes)) {
    ExpectEager(LogicalNot(EdgeRow(dtype)));
    const DType other = kAllDTypes[(turn * 3 + 1) % kAllDTypes.size()];
    ExpectEager(Binary(ops[turn++ % ops.size()], EdgeColumn(dtype),
                       EdgeRow(other), kBool));
  }
}

TEST(Logical, TakesAnyNonZeroByteAsATrueBool) {
  Array bytes(kBool, {256});
  for (int64_t i = 0; i < bytes.size(); ++i) bytes.SetBits(i, i);
  Case test = Binary("logical_and", Array(kBool, {256}, {1}),
                     Array(kBool, {256}, {1}), kBool);
  test.call.arguments[0].second = bytes;
  test.expected.Set(0, 0);
  ExpectEager(test, {Layout::kContiguous});
}

TEST(Logical, WritesZeroOrOneInPlace) {
  const Placed x(TestDevice(), Vector(kI32, {0, 2, 0, 5}), Layout::kContiguous,
                 kPoisons[0]);
  TestDevice().CallInto("logical_not", {x.view()}, {x.view()});
  EXPECT_EQ(Difference(x.Read().elements, Vector(kI32, {1, 0, 1, 0})), "");

  const Case test = LogicalNot(Random(1).Integers(kBool, {3, 301}, 0, 1));
  ExpectInPlace(test, "input");
  ExpectOverlapRules(test);
}

TEST(Logical, GivesZeroOrOneToAnOutputOfAnotherDType) {
  ExpectEager(LogicalNot(EdgeRow(kF32), kF16),
              {Layout::kContiguous, Layout::kSpaced});
}

TEST(Logical, ReadsAllOfAnInputBeforeAShiftedOutput) {
  const Device& device = TestDevice();
  const Placed buffer(device, Array(kI32, {8}), Layout::kContiguous,
                      kPoisons[0]);
  auto* const data = static_cast<int32_t*>(buffer.view().data());
  device.CallInto("logical_not",
                  {TensorView(data, kI32, {3}, {2}, device.location())},
                  {TensorView(data + 2, kI32, {3}, {2}, device.location())});
  EXPECT_EQ(Difference(buffer.Read().elements,
                       Vector(kI32, {0, 0, 1, 0, 1, 0, 1, 0})),
            "");
}

TEST(Logical, TakesAnInputWithStridesZeroAndOne) {
  ExpectEager(LogicalNot(Vector(kI32, {0, 3, 0, 0, 7}).Expand({4, 5})),
              {Layout::kExpanded});
}

TEST(Logical, TakesEmptyLargeAndFarTensors) {
  Random random(2);
  const auto mask = [&](const Shape& shape) {
    return random.Integers(kBool, shape, 0, 1);
  };
  ExpectEager(Binary("logical_and", mask({0, 3}), mask({}), kBool));
  ExpectEager(Binary("logical_and", mask({2, 1, 301, 512}),
                     mask({2, 1, 1, 512}), kBool),
              {Layout::kContiguous, Layout::kMisaligned});
  ExpectFarOffsets(Binary("logical_and", mask({3, 48}), mask({3, 48}), kBool));
  ExpectPlans({"[3,N]", "[N]"}, [&](int64_t n) {
    return Binary("logical_and", mask({3, n}), mask({n}), kBool);
  });
}

TEST(Comparison, TakesAllPairsOfEdgeValuesInEveryDType) {
  int turn = 0;
  for (const DType dtype : Sweep(kAllDTypes, 1)) {
    ExpectEager(Binary(++turn % 2 == 0 ? "eq" : "ne", EdgeColumn(dtype),
                       EdgeRow(dtype), dtype));
  }
}

TEST(Comparison, OrdersAllPairsOfEdgeValues) {
  int turn = 0;
  for (const char* op : {"lt", "le", "gt", "ge"}) {
    ++turn;
    for (const DType dtype : Sweep({kF32, kIntegers[turn]}, turn + 1)) {
      ExpectEager(Binary(op, EdgeColumn(dtype), EdgeRow(dtype), dtype),
                  {Layout::kContiguous});
    }
  }
}

TEST(Comparison, PromotesFirst) {
  ExpectEager(Giving(
      Binary("eq", Vector(kU8, {255, 7}), Vector(kI8, {-1, 7}), kI16), {0, 1}));
  ExpectEager(
      Giving(Binary("eq", Vector(kF16, {0.1, kNan}), 0.1, kF16), {1, 0}));
  ExpectEager(
      Giving(Binary("ne", Vector(kF16, {-0.0, kNan}), 0, kF16), {0, 1}));
}

TEST(Comparison, DoesNotWrapAScalar) {
  ExpectEager(Giving(Binary("eq", Vector(kU8, {44, 255}), 300, kI64), {0, 0}));
  ExpectEager(Giving(Binary("eq", Vector(kU8, {44, 255}), -1, kI64), {0, 0}));
}

TEST(BitwiseAnd, TakesIntegersAndBools) {
  for (const DType dtype : Sweep({kBool, kU8, kI8, kI16, kI32, kI64}, 2)) {
    ExpectEager(
        Binary("bitwise_and", EdgeColumn(dtype), EdgeRow(dtype), dtype));
  }
  ExpectEager(
      Giving(Binary("bitwise_and", Vector(kU8, {200}), Vector(kI8, {-1}), kI16),
             {200}));
  const auto call = [](const Operand& other) {
    return Invocation{"bitwise_and",
                      {{"input", Array(kI32, {2})}, {"other", other}}};
  };
  ExpectRefused(call(Array(kF32, {2})), SJ_ERROR_TYPE, {"bitwise_and", "f32"});
  ExpectRefused(call(0.5), SJ_ERROR_TYPE, {"bitwise_and", "f32"});
}

}  // namespace
}  // namespace shapejit::conformance
