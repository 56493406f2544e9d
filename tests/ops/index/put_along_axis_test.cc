// scatter_reduce_test.cc has the tests of the kernels' paths, which the two
// operators share.

#include "tests/ops/harness/expect.h"
#include "tests/ops/index/scatter_reference.h"

namespace shapejit::conformance {
namespace {

struct PutOptions {
  int64_t axis = 0;
  std::string reduce = "assign";
  bool include_self = true;
  bool broadcast = true;
  bool unique_indices = false;
};

Invocation PutCall(const Array& arr, const Array& indices,
                   const Operand& values, const PutOptions& options = {}) {
  return {"put_along_axis",
          {{"arr", arr},
           {"indices", indices},
           {"values", values},
           {"axis", options.axis},
           {"reduce", options.reduce},
           {"include_self", options.include_self},
           {"broadcast", options.broadcast},
           {"unique_indices", options.unique_indices}}};
}

Case Put(const Array& arr, const Array& indices, const Operand& values,
         const PutOptions& options = {}) {
  const int64_t axis = options.axis + (options.axis < 0 ? arr.rank() : 0);
  Shape positions = indices.shape();
  for (int d = 0; options.broadcast && d < arr.rank(); ++d) {
    if (d != axis && positions[d] == 1) positions[d] = arr.shape()[d];
  }
  const Array given = AsArray(values, arr.dtype());
  return {PutCall(arr, indices, values, options),
          Scatter(arr, options.axis, indices.Expand(positions),
                  options.broadcast ? given.Expand(positions)
                                    : Crop(given, positions),
                  options.reduce, options.include_self),
          ToleranceOf(options.reduce)};
}

TEST(PutAlongAxis, BroadcastsIndicesAndValues) {
  const Array arr(kI32, {2, 3}, {1, 2, 3, 4, 5, 6});
  const Array last_row(kI64, {1, 1}, {-1});
  ExpectEager(Giving(Put(arr, last_row, 9), {1, 2, 3, 9, 9, 9}));
  ExpectEager(
      Giving(Put(arr, last_row, Vector(kI32, {7, 8, 9})), {1, 2, 3, 7, 8, 9}));
  ExpectEager(Giving(
      Put(arr, last_row, Array(kI32, {2, 3}, {7, 8, 9}), {.broadcast = false}),
      {1, 2, 3, 7, 5, 6}));
}

TEST(PutAlongAxis, LetsTheLastAssignmentWin) {
  ExpectEager(Giving(
      Put(Array(kF32, {3}), Vector(kI64, {1, 1, -2}), Vector(kF32, {5, 6, 7})),
      {0, 7, 0}));
  // Enough duplicates to span many tasks, in single cells and in whole rows.
  Random random(1);
  for (const auto& [count, width] : {std::pair(100'003, 1), {3'001, 33}}) {
    ExpectEager(
        Put(Array(kF32, {5, width}), random.Integers(kI64, {count, 1}, -5, 4),
            random.Fractions(kF32, {count, width})),
        {Layout::kContiguous, Layout::kReversed});
  }
}

TEST(PutAlongAxis, AssignsEveryDType) {
  Random random(2);
  for (const DType dtype : Sweep(kAllDTypes, 1)) {
    const Array arr = random.Anything(dtype, {9, 35});
    const Array indices = random.Integers(kI64, {7, 35}, -9, 8);
    ExpectEager(Put(arr, indices, random.Anything(dtype, {7, 35})));
    ExpectEager(Put(arr, random.Integers(kI64, {7, 1}, -9, 8),
                    random.Anything(dtype, {7, 35})));
    ExpectEager(Put(arr, indices, 1, {.include_self = false}));
  }
}

TEST(PutAlongAxis, TakesAPromiseOfUniqueIndices) {
  Random random(3);
  Array permuted(kI32, {300, 1});
  for (int64_t i = 0; i < permuted.size(); ++i) permuted.Set(i, i * 7 % 401);
  for (const std::string reduce : {"assign", "sum"}) {
    for (const int64_t width : {1, 16}) {
      ExpectEager(Put(random.Addends(kF16, {401, width}), permuted,
                      random.Addends(kF16, {300, width}),
                      {.reduce = reduce, .unique_indices = true}));
    }
  }
}

TEST(PutAlongAxis, KnowsEachNameOfAReduction) {
  const Array arr = Vector(kI32, {2, 3});
  const Array indices = Vector(kI64, {1, 1});
  for (const auto& [reduce, result] : {std::pair("add", 11),
                                       {"sum", 11},
                                       {"mul", 48},
                                       {"multiply", 48},
                                       {"prod", 48}}) {
    ExpectEager({PutCall(arr, indices, 4, {.reduce = reduce}),
                 Vector(kI32, {2, static_cast<Number>(result)})},
                {Layout::kContiguous});
  }
}

TEST(PutAlongAxis, TakesEmptyAndZeroDimTensors) {
  const Array arr = Random(4).Anything(kF32, {3, 4});
  for (const std::string reduce : {"assign", "mean"}) {
    const PutOptions options = {.reduce = reduce};
    ExpectEager(Put(arr, Array(kI64, {0, 4}), Array(kF32, {0, 4}), options));
    ExpectEager(Put(arr, Array(kI64, {2, 0}), 1, options));
    ExpectEager(Put(Array(kF32, {3, 0}), Array(kI64, {2, 1}), 1, options));
    ExpectEager(Put(Array(kF32, {0}), Array(kI64, {0}), 1, options));
    ExpectEager(Put(Array(kF32, {}, {3}), Array(kI64, {}, {-1}),
                    Array(kF32, {}, {4}), options));
  }
}

TEST(PutAlongAxis, MatchesTheReferenceOnRandomCalls) {
  for (int seed = 0; seed < 36; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t rank = random.Between(1, 5);
    const Shape shape = random.ShapeOfRank(rank, rank < 4 ? 9 : 3);
    const int64_t axis = random.Between(0, rank - 1);
    Shape indices = shape;
    indices[axis] = random.Between(1, 7);
    Shape values = indices;
    for (int64_t d = 0; d < rank; ++d) {
      if (d != axis && random.OneIn(3)) indices[d] = 1;
      if (random.OneIn(4)) values[d] = 1;
    }
    values.erase(values.begin(), values.begin() + random.Between(0, rank) / 2);
    const std::string& reduce = kReductions[seed % kReductions.size()];
    const Array arr = TermsFor(reduce, kF32, shape, random);
    const Array where =
        random.Integers(kI64, indices, -shape[axis], shape[axis] - 1);
    ExpectEager(Put(arr, where, TermsFor(reduce, kF32, values, random),
                    {.axis = random.OneIn(2) ? axis : axis - rank,
                     .reduce = reduce,
                     .include_self = random.OneIn(2)}));
  }
}

TEST(PutAlongAxis, RunsThroughPlans) {
  Random random(5);
  // With N unknown, the plan must broadcast whichever dims turn out to be 1.
  ExpectPlans({"[5,N]", "[4,-1]", "[-1,N]"}, [&](int64_t n) {
    return Put(random.Anything(kF16, {5, n}),
               random.Integers(kI32, {4, n % 2 == 0 ? n : 1}, -5, 4),
               random.Anything(kF16, {n % 3 == 0 ? 1 : 4, n}));
  });
}

TEST(PutAlongAxis, ReachesFarOffsets) {
  Random random(6);
  for (const int64_t axis : {0, 1}) {
    ExpectFarOffsets(Put(random.Anything(kU8, {3, 3}),
                         Array(kI64, {3, 3}, {2, 0, -1, 1}),
                         random.Anything(kU8, {3, 3}), {.axis = axis}));
  }
}

TEST(PutAlongAxis, FollowsTheOverlapRules) {
  Random random(7);
  const Case test = Put(random.Anything(kI64, {20, 9}),
                        random.Integers(kI64, {15, 9}, -20, 19),
                        random.Anything(kI64, {15, 9}));
  ExpectInPlace(test, "arr");
  ExpectOverlapRules(test);
}

TEST(PutAlongAxis, RefusesAnIndexOutsideAndCarriesOn) {
  const Array arr = Random(8).Anything(kF32, {13, 4});
  for (const int64_t index : Shape{13, -14, int64_t{1} << 32, INT64_MIN}) {
    const Array indices(kI64, {3, 1}, {0, static_cast<Number>(index), 1});
    ExpectRefusedInPlace(PutCall(arr, indices, 9), "arr", SJ_ERROR_INDEX,
                         {"indices", std::to_string(index), "size 13"});
  }
  ExpectRefused(PutCall(Array(kF32, {0}), Vector(kI64, {0}), 9), SJ_ERROR_INDEX,
                {"size 0"});
  ExpectEager(Put(arr, Array(kI64, {3, 1}, {0, 12, -13}), 9));
}

TEST(PutAlongAxis, TakesLongRowsWithFewNegativeIndices) {
  Random random(9);
  // Tasks copy their own rows, unless the indices leave some rows out.
  const Array arr = random.Anything(kF32, {7, 20'011});
  for (const int64_t rows : {7, 6}) {
    Array indices = random.Integers(kI64, {rows, 1'003}, -40, 999);
    const Array values = random.Anything(kF32, indices.shape());
    const PutOptions options = {.axis = 1, .broadcast = false};
    ExpectEager(Put(arr, indices, values, options), {Layout::kContiguous});
    indices.Set(5'000, 20'011);
    ExpectRefused(PutCall(arr, indices, values, options), SJ_ERROR_INDEX,
                  {"20011"});
  }
}

TEST(PutAlongAxis, RefusesShortValuesAtOnceThoughArrIsUnknown) {
  Program program;
  const std::vector<Arg> args = {program.Input("f32[-1]"),
                                 program.Input("i64[5]"),
                                 program.Input("f32[3]"),
                                 {"axis", 0},
                                 {"broadcast", false}};
  ExpectError(SJ_ERROR_SHAPE, {"indices", "5", "values", "3"},
              [&] { program.Call("put_along_axis", args); });
}

TEST(PutAlongAxis, GuardsValuesOfUnknownLength) {
  Program program;
  program.Output(program.Call("put_along_axis", {program.Input("f32[3]"),
                                                 program.Input("i64[5]"),
                                                 program.Input("f32[-1]"),
                                                 {"axis", 0},
                                                 {"broadcast", false}}));
  EXPECT_FALSE(program.Guards().empty());
  const Plan plan(TestDevice(), program);
  ExpectRun(plan,
            Giving(Put(Array(kF32, {3}), Vector(kI64, {0, 1, 2, 0, 1}),
                       Vector(kF32, {1, 2, 3, 4, 5, 6}), {.broadcast = false}),
                   {4, 5, 3}));
  const Device& device = TestDevice();
  ExpectError(SJ_ERROR_SHAPE, {"indices", "5", "values", "4"}, [&] {
    plan.Run({device.Allocate(kF32, {3}), device.Allocate(kI64, {5}),
              device.Allocate(kF32, {4})});
  });
}

TEST(PutAlongAxis, RefusesWrongArguments) {
  const Array arr(kF32, {3, 4});
  const Array indices(kI64, {2, 4});
  ExpectRefused(PutCall(arr, indices, 1, {.axis = 2}), SJ_ERROR_INDEX,
                {"axis"});
  ExpectRefused(PutCall(arr, indices, 1, {.reduce = "max"}), SJ_ERROR_VALUE,
                {"reduce", "amax"});
  ExpectRefused(PutCall(arr, indices.Cast(kF32), 1), SJ_ERROR_TYPE,
                {"indices"});
  ExpectRefused(PutCall(arr, indices, indices), SJ_ERROR_TYPE, {"values"});
  ExpectRefused(PutCall(arr, Array(kI64, {2}), 1), SJ_ERROR_SHAPE, {"indices"});
  ExpectRefused(PutCall(arr, Array(kI64, {2, 3}), 1), SJ_ERROR_SHAPE,
                {"indices dim 1 (3)"});
  ExpectRefused(PutCall(arr, Array(kI64, {2, 5}), 1, {.broadcast = false}),
                SJ_ERROR_SHAPE, {"indices dim 1 (5)"});
}

}  // namespace
}  // namespace shapejit::conformance
