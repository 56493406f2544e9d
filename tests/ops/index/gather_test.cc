#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

Invocation CallGather(const Array& input, const Array& indices, int64_t axis) {
  return {"gather", {{"input", input}, {"indices", indices}, {"axis", axis}}};
}

Case Gather(const Array& input, const Array& indices, int64_t axis) {
  Shape shape = input.shape();
  const auto at = shape.begin() + (axis < 0 ? axis + input.rank() : axis);
  const int64_t size = *at;
  const int64_t inner = CountOf(Shape(at + 1, shape.end()));
  shape.insert(shape.erase(at), indices.shape().begin(), indices.shape().end());
  Array result(input.dtype(), shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const auto index =
        static_cast<int64_t>(indices[i / inner % indices.size()]);
    const int64_t outer = i / inner / indices.size();
    result.Set(
        i, input[(outer * size + (index + size) % size) * inner + i % inner]);
  }
  return {CallGather(input, indices, axis), result};
}

Case RandomGather(Random& random, DType dtype, const Shape& shape, int64_t axis,
                  const Shape& index_shape, DType index = kI64) {
  const int64_t size = shape[axis];
  return Gather(random.Anything(dtype, shape),
                random.Integers(index, index_shape, -size, size - 1), axis);
}

TEST(Gather, WrapsNegativeIndices) {
  const Array input(kF32, {2, 3}, {1, 2, 3, 4, 5, 6});
  ExpectEager(Giving(Gather(input, Vector(kI64, {-1, 0, -3, 1}), -1),
                     {3, 1, 1, 2, 6, 4, 4, 5}));
  ExpectEager(Giving(Gather(input, Array(kI32, {}, {-2}), 0), {1, 2, 3}));
}

TEST(Gather, TakesEveryDTypeAndAxis) {
  Random random(1);
  for (const DType dtype : Sweep(kAllDTypes)) {
    for (int64_t axis = 0; axis < 3; ++axis) {
      ExpectEager(RandomGather(random, dtype, {3, 4, 16}, axis, {2, 3}));
    }
  }
  ExpectEager(RandomGather(random, kF32, {9, 67}, 0, {5}, kI32));
}

TEST(Gather, LooksUpRowsOfATableOnSeveralThreads) {
  Random random(2);
  ExpectEager(RandomGather(random, kF64, {20, 1'002}, 0, {2, 20}),
              {Layout::kContiguous});
}

TEST(Gather, CopiesRowsOfEveryWidth) {
  Random random(4);
  for (const int64_t width :
       {2, 3, 4, 7, 8, 15, 17, 32, 33, 64, 65, 200, 4'099}) {
    ExpectEager(RandomGather(random, kI8, {5, width}, 0, {7}),
                {Layout::kContiguous, Layout::kPadded});
  }
}

TEST(Gather, CutsEachLoopIntoTiles) {
  Random random(5);
  const std::vector<Layout> layouts = {Layout::kContiguous,
                                       Layout::kTransposed};
  ExpectEager(RandomGather(random, kF64, {9, 3}, 0, {4'201}), layouts);
  ExpectEager(RandomGather(random, kF64, {3, 9}, 1, {4'201}), layouts);
  ExpectEager(RandomGather(random, kF64, {2, 8'201}, 0, {3}), layouts);
  ExpectEager(RandomGather(random, kF64, {9'001, 3}, 1, {2}), layouts);
}

// A result that the call allocates is contiguous, whatever the input is.
TEST(Gather, TransposesAnInputInAnotherOrder) {
  Random random(6);
  const Shape shape = {35, 9, 67};
  for (const Layout layout : {Layout::kTransposed, Layout::kChannelsLast}) {
    for (int64_t axis = 0; axis < 3; ++axis) {
      const int64_t picks = axis == 2 ? 70 : 18;
      ExpectEagerWith(RandomGather(random, kF64, shape, axis, {picks}),
                      {layout, Layout::kContiguous, Layout::kContiguous});
    }
  }
}

TEST(Gather, LeavesAGivenOutputWholeAfterAnIndexError) {
  const Device& device = TestDevice();
  const auto place = [&](const Array& array) {
    return Placed(device, array, Layout::kContiguous, kPoisons[0]);
  };
  Array indices(kI64, {5'000}, {1});
  indices.Set(4'999, 3);
  const Array before(kF32, {5'000, 2}, {9});
  const Placed input = place(Array(kF32, {3, 2}));
  const Placed placed_indices = place(indices);
  const Placed output = place(before);
  ExpectError(SJ_ERROR_INDEX, {"holds 3"}, [&] {
    device.CallInto("gather", {input.view(), placed_indices.view()},
                    {output.view()});
  });
  EXPECT_EQ(Difference(output.Read().elements, before), "");
}

TEST(Gather, TakesEmptyTensors) {
  ExpectEager(Gather(Array(kF32, {3, 2}), Array(kI64, {0, 4}), 0));
  ExpectEager(Gather(Array(kF32, {3, 0}), Vector(kI64, {2, 1}), 0));
  ExpectEager(Gather(Array(kF32, {0, 2}), Array(kI64, {0}), 0));
}

TEST(Gather, RunsThroughPlansAndReachesFarOffsets) {
  Random random(3);
  ExpectPlans({"[5,4]", "[N]"}, [&](int64_t n) {
    return RandomGather(random, kF32, {5, 4}, 0, {n});
  });
  ExpectFarOffsets(
      Gather(random.Anything(kI8, {3, 80}), Vector(kI64, {2, 0, -1, 1}), 0));
  ExpectOverlapRules(RandomGather(random, kF32, {6, 4}, 0, {5}));
}

TEST(Gather, RefusesIndicesOutOfRange) {
  // Rows that are copied whole, and rows that are not.
  for (const int64_t width : {1, 32}) {
    const Array input(kF32, {3, width});
    ExpectRefused(CallGather(input, Vector(kI64, {0, 3}), 0), SJ_ERROR_INDEX,
                  {"gather", "holds 3", "size 3"});
    ExpectRefused(CallGather(input, Vector(kI32, {-4, 0}), 0), SJ_ERROR_INDEX,
                  {"holds -4", "size 3"});
    ExpectRefused(CallGather(input, Vector(kI64, {-0x1p63L}), 0),
                  SJ_ERROR_INDEX, {"holds -9223372036854775808"});
    ExpectRefused(CallGather(Array(kF32, {0, width}), Vector(kI64, {0}), 0),
                  SJ_ERROR_INDEX, {"holds 0", "size 0"});
  }
}

TEST(Gather, RefusesWrongArguments) {
  const Array input(kF32, {3, 2});
  const Array indices = Vector(kI64, {0});
  ExpectRefused(CallGather(input, indices, 2), SJ_ERROR_INDEX, {"axis (2)"});
  ExpectRefused(CallGather(input, indices.Cast(kU8), 0), SJ_ERROR_TYPE,
                {"indices", "u8"});
  ExpectRefused(CallGather(Array(kF32, {}), indices, 0), SJ_ERROR_SHAPE,
                {"0-d"});
  ExpectRefused(CallGather(input, Array(kI64, Shape(8, 1)), 0), SJ_ERROR_SHAPE,
                {"9"});
}

}  // namespace
}  // namespace shapejit::conformance
