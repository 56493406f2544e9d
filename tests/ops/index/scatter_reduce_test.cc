#include "tests/ops/harness/expect.h"
#include "tests/ops/index/scatter_reference.h"

namespace shapejit::conformance {
namespace {

Invocation ScatterReduceCall(const Array& input, int64_t dim,
                             const Array& index, const Array& src,
                             const std::string& reduce,
                             bool include_self = true) {
  return {"scatter_reduce",
          {{"input", input},
           {"dim", dim},
           {"index", index},
           {"src", src},
           {"reduce", reduce},
           {"include_self", include_self}}};
}

Case ScatterReduce(const Array& input, int64_t dim, const Array& index,
                   const Array& src, const std::string& reduce,
                   bool include_self = true) {
  return {ScatterReduceCall(input, dim, index, src, reduce, include_self),
          Scatter(input, dim, index, Crop(src, index.shape()), reduce,
                  include_self),
          ToleranceOf(reduce)};
}

// Reduces along dim 0. With `whole_rows` the index does not vary along a row,
// so that Layout::kExpanded gives it a stride of 0 there.
Case RandomScatter(Random& random, DType dtype, const Shape& cells,
                   int64_t count, bool whole_rows, const std::string& reduce,
                   bool include_self = true, DType index_dtype = kI64) {
  Shape updates = cells;
  updates[0] = count;
  Shape distinct = updates;
  if (whole_rows) distinct.back() = 1;
  const Array index =
      random.Integers(index_dtype, distinct, -cells[0], cells[0] - 1);
  const Array input = TermsFor(reduce, dtype, cells, random);
  return ScatterReduce(input, 0, index.Expand(updates),
                       TermsFor(reduce, dtype, updates, random), reduce,
                       include_self);
}

TEST(ScatterReduce, TakesAFewUpdatesIntoALongAxis) {
  Random random(31);
  for (const auto& [dtype, reduce] :
       {std::pair(kF16, "sum"), {kI32, "mean"}, {kU8, "amax"}}) {
    for (const bool include_self : {true, false}) {
      const Case test = RandomScatter(random, dtype, {19, 5}, 9, include_self,
                                      reduce, include_self);
      ExpectEager(test);
      ExpectInPlace(test, "input");
    }
  }
}

TEST(ScatterReduce, SumsABincountInOnePreparedProgram) {
  Program program;
  const Value counts = program.Call(
      "bincount",
      {program.Input("i64[n]"), program.Input("f32[n]"), {"minlength", 5}});
  program.Output(program.Call(
      "scatter_reduce",
      {program.Input("f32[3]"), 0, program.Input("i64[5]"), counts, "sum"}));
  const Plan plan(TestDevice(), program);

  const Array zeros(kF32, {3});
  const Array groups = Vector(kI64, {0, 1, 1, 0, 2});
  const auto case_of = [&](const Array& x, const Array& weights) {
    Array group_of_id = x;
    for (int64_t i = 0; i < x.size(); ++i) {
      group_of_id.Set(i, groups[static_cast<int64_t>(x[i])]);
    }
    return Case{
        {"bincount, then scatter_reduce",
         {{"x", x}, {"weights", weights}, {"input", zeros}, {"index", groups}}},
        Scatter(zeros, 0, group_of_id, weights, "sum", true)};
  };
  ExpectRun(plan, Giving(case_of(Vector(kI64, {0, 1, 1, 2, 2, 3, 4, 4}),
                                 Vector(kF32, {1, 2, -3, 4, -5, 6, -7, 8})),
                         {7, -2, 1}));
  Random random(1);
  for (const int64_t n : {0, 1, 1'000, 60'001}) {
    const Array x = random.Integers(kI64, {n}, 0, 4);
    ExpectRun(plan, case_of(x, random.Addends(kF32, {n})));
  }
}

TEST(ScatterReduce, SumsABincountEagerly) {
  const Device& device = TestDevice();
  const auto place = [&](const Array& array) {
    return Placed(device, array, Layout::kContiguous, kPoisons[0]);
  };
  const Placed x = place(Vector(kI64, {0, 1, 1, 2, 2, 3, 4, 4}));
  const Placed weights = place(Vector(kF32, {1, 2, -3, 4, -5, 6, -7, 8}));
  const Placed zeros = place(Array(kF32, {3}));
  const Placed groups = place(Vector(kI64, {0, 1, 1, 0, 2}));
  const Tensor counts =
      device.Call("bincount", {x.view(), weights.view(), {"minlength", 5}});
  const Tensor sums = device.Call(
      "scatter_reduce", {zeros.view(), 0, groups.view(), counts, "sum"});
  EXPECT_EQ(device.Read<float>(sums), (std::vector<float>{7, -2, 1}));
}

TEST(ScatterReduce, AccumulatesNarrowFloatsInF32) {
  const auto sum_of_ones = [](DType dtype, int64_t count) {
    return ScatterReduce(Array(dtype, {1}), 0, Array(kI64, {count}),
                         Array(dtype, {count}, {1}), "sum");
  };
  ExpectEager(Giving(sum_of_ones(kBF16, 512), {512}));
  ExpectEager(Giving(sum_of_ones(kF16, 4'096), {4'096}));
  // Rounded at each step, the product would pass through infinity.
  ExpectEager(Giving(ScatterReduce(Vector(kF16, {256}), 0, Array(kI64, {3}),
                                   Vector(kF16, {512, 512, 0x1p-14}), "prod"),
                     {4'096}));
}

TEST(ScatterReduce, RoundsAnIntegerMeanDown) {
  ExpectEager(
      Giving(ScatterReduce(Vector(kI32, {1, -1, 9}), 0, Vector(kI64, {0, 1}),
                           Vector(kI32, {2, -2}), "mean"),
             {1, -2, 9}));
}

TEST(ScatterReduce, DoesNotWrapAnIntegerMean) {
  constexpr Number kMax = 0x1p63L - 1;
  constexpr Number kMin = -0x1p63L;
  const Array input = Vector(kI64, {kMax, kMin, kMax, kMin, 7});
  const Array index = Vector(kI64, {0, 0, 1, 1, 2, 2, 3, 3});
  const Array src =
      Vector(kI64, {kMax, kMax, kMin, kMin, kMax, kMax - 1, kMin, kMax});
  ExpectEager(Giving(ScatterReduce(input, 0, index, src, "mean"),
                     {kMax, kMin, kMax - 1, -3'074'457'345'618'258'603.0L, 7}));
  ExpectEager(Giving(ScatterReduce(input, 0, index, src, "mean", false),
                     {kMax, kMin, kMax - 1, -1, 7}));
  // Enough for several tasks, whose totals are merged.
  Random random(11);
  ExpectEager(RandomScatter(random, kI64, {3}, 30'001, false, "mean"),
              {Layout::kContiguous});
}

TEST(ScatterReduce, PropagatesNanThroughAminAndAmax) {
  const Array input = Vector(kF32, {kNan, 1, 1, 1});
  const Array index = Vector(kI64, {0, 1, 1, 2, 2, 3});
  const Array src = Vector(kF32, {1, kNan, 1, 1, -kNan, 1});
  for (const std::string reduce : {"amin", "amax"}) {
    ExpectEager(Giving(ScatterReduce(input, 0, index, src, reduce),
                       {kNan, kNan, kNan, 1}));
    ExpectEager(Giving(ScatterReduce(input, 0, index, src, reduce, false),
                       {1, kNan, kNan, 1}));
  }
}

TEST(ScatterReduce, KeepsCellsThatAreNotHit) {
  const Array input = Vector(kF32, {-0.0, 0, kNan, -kInf, 7});
  for (const std::string& reduce : kReductions) {
    Case test = ScatterReduce(input, 0, Vector(kI64, {4}), Vector(kF32, {2}),
                              reduce, /*include_self=*/false);
    test.tolerance = {};
    ExpectEager(Giving(test, {-0.0, 0, kNan, -kInf, 2}));
  }
}

class EachReduction : public testing::TestWithParam<int> {
 protected:
  const std::string& reduce() const { return kReductions[GetParam()]; }
};

INSTANTIATE_TEST_SUITE_P(ScatterReduce, EachReduction, testing::Range(0, 6),
                         [](const auto& param) {
                           return kReductions[param.param];
                         });

// Each dtype meets both values of include_self and both index dtypes, though
// under different reductions.
TEST_P(EachReduction, TakesEveryDType) {
  Random random(2);
  for (const DType dtype : Sweep(kAllDTypes, GetParam())) {
    const int mixture = GetParam() + dtype.code + dtype.bits / 16;
    for (const bool whole_rows : {false, true}) {
      ExpectEager(RandomScatter(random, dtype, {9, 35}, 14, whole_rows,
                                reduce(), mixture % 2 == 0,
                                mixture % 3 == 0 ? kI32 : kI64));
    }
  }
}

TEST_P(EachReduction, SharesLargeCallsAmongTasks) {
  struct Geometry {
    Shape cells;
    int64_t count;
    bool whole_rows;
  };
  Random random(3);
  // Tasks can divide the columns, the rows that are hit, or the updates of a
  // few cells; the updates of many cells have no easy division. Integers keep
  // long products exact.
  for (const auto& [cells, count, whole_rows] :
       std::vector<Geometry>{{{5, 2'003}, 17, false},
                             {{301, 36}, 2'003, true},
                             {{37}, 40'001, false},
                             {{20'011}, 40'001, false}}) {
    for (const bool include_self : {true, false}) {
      ExpectEager(RandomScatter(random, kI32, cells, count, whole_rows,
                                reduce(), include_self),
                  {whole_rows ? Layout::kExpanded : Layout::kContiguous});
    }
  }
}

TEST_P(EachReduction, TakesTensorsInDifferentOrders) {
  using enum Layout;
  Random random(12);
  for (const bool whole_rows : {false, true}) {
    const Case test = RandomScatter(random, kI32, {11, 263}, 19, whole_rows,
                                    reduce(), whole_rows);
    const Layout index = whole_rows ? kExpanded : kContiguous;
    ExpectEagerWith(test, {kContiguous, index, kTransposed, kContiguous});
    ExpectEagerWith(test, {kTransposed, index, kContiguous, kTransposed});
  }
}

TEST_P(EachReduction, WorksInPlace) {
  Random random(4);
  for (const bool include_self : {true, false}) {
    ExpectInPlace(
        RandomScatter(random, kF32, {9, 5}, 14, false, reduce(), include_self),
        "input");
  }
}

TEST_P(EachReduction, LeavesTheBufferWholeAfterAnIndexError) {
  Random random(5);
  for (const Shape& updates : {Shape{6, 8}, Shape{30'001, 1}}) {
    const Array input = random.Anything(kI32, {13, updates[1]});
    Array index = random.Integers(kI64, {updates[0], 1}, 0, 12);
    index.Set(index.size() - 1, 77);
    ExpectRefusedInPlace(ScatterReduceCall(input, 0, index.Expand(updates),
                                           Array(kI32, updates, {3}), reduce(),
                                           /*include_self=*/updates[1] == 1),
                         "input", SJ_ERROR_INDEX,
                         {"scatter_reduce", "77", "size 13"});
  }
  ExpectEager(RandomScatter(random, kI32, {13}, 20, false, reduce()));
}

TEST_P(EachReduction, TakesAnIndexSmallerThanTheOtherTensors) {
  for (int seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed * kReductions.size() + GetParam());
    const int64_t rank = random.Between(1, 4);
    const int64_t dim = random.Between(0, rank - 1);
    const Shape updates = random.ShapeOfRank(rank, rank < 3 ? 12 : 4);
    Shape cells = updates;
    Shape sources = updates;
    for (int64_t& size : cells) size += random.Between(0, 2);
    for (int64_t& size : sources) size += random.Between(0, 2);
    cells[dim] = random.Between(1, 9);
    const Array input = TermsFor(reduce(), kF32, cells, random);
    const Array src = TermsFor(reduce(), kF32, sources, random);
    ExpectEager(ScatterReduce(
        input, dim, random.Integers(kI64, updates, -cells[dim], cells[dim] - 1),
        src, reduce(), seed % 2 == 0));
  }
}

TEST(ScatterReduce, SumsManyFloatsIntoFewCells) {
  Random random(6);
  for (const DType dtype : Sweep({kBF16, kF32, kF64})) {
    for (const int64_t width : {1, 32}) {
      const Shape updates = {100'000 / width + 1, width};
      const Array index = random.Integers(kI64, {updates[0], 1}, 0, 6);
      ExpectEager(
          ScatterReduce(Array(dtype, {7, width}, {1}), 0, index.Expand(updates),
                        random.Addends(dtype, updates), "sum"),
          {Layout::kExpanded});
    }
  }
}

TEST(ScatterReduce, StagesManyCellsAPieceAtATime) {
  Random random(13);
  for (const bool whole_rows : {false, true}) {
    const Case test = RandomScatter(random, kI32, {67, 1'003}, 21, whole_rows,
                                    "mean", whole_rows);
    ExpectEager(test, {whole_rows ? Layout::kExpanded : Layout::kTransposed});
  }
  Array index(kI64, {2, 1'003});
  index.Set(index.size() - 1, 67);
  ExpectRefusedInPlace(
      ScatterReduceCall(Array(kI32, {67, 1'003}), 0, index,
                        Array(kI32, index.shape(), {8}), "mean"),
      "input", SJ_ERROR_INDEX, {"holds 67"});
}

TEST(ScatterReduce, RoundsSumsNoWorseThanAnyOrderWould) {
  Random random(7);
  constexpr int64_t kCount = 64;
  for (const auto& [dtype, unit] :
       {std::pair(kF32, 0x1p-24), {kF64, 0x1p-53}}) {
    const Array index = random.Integers(kI64, {kCount}, 0, 3);
    Case test = ScatterReduce(Array(dtype, {4}), 0, index,
                              random.Fractions(dtype, {kCount}), "sum");
    // Each addition errs by at most `unit` times a sum of at most kCount.
    test.tolerance.absolute = kCount * kCount * unit;
    ExpectEager(test);
  }
}

TEST(ScatterReduce, RunsThroughPlans) {
  Random random(8);
  ExpectPlans({"[6,8]", "[N,8]", "[N,8]"}, [&](int64_t n) {
    return RandomScatter(random, kI32, {6, 8}, n, true, "sum");
  });
  ExpectPlans({"[N]", "[N]", "[N]"}, [&](int64_t n) {
    return RandomScatter(random, kBF16, {n}, n, false, "mean", false, kI32);
  });
}

TEST(ScatterReduce, ReachesFarOffsets) {
  Random random(9);
  for (const std::string reduce : {"sum", "mean"}) {
    ExpectFarOffsets(ScatterReduce(random.Anything(kI8, {3, 16}), 0,
                                   Array(kI64, {3, 16}, {2, 0, -1, 1, 1}),
                                   random.Anything(kI8, {3, 16}), reduce));
  }
}

TEST(ScatterReduce, FollowsTheOverlapRules) {
  Random random(10);
  for (const std::string reduce : {"sum", "mean"}) {
    ExpectOverlapRules(RandomScatter(random, kF32, {20, 9}, 15, false, reduce));
  }
}

TEST(ScatterReduce, DoesNotBroadcast) {
  const Array input(kF32, {3, 4});
  ExpectRefused(ScatterReduceCall(input, 0, Array(kI64, {2, 4}),
                                  Array(kF32, {2, 1}), "sum"),
                SJ_ERROR_SHAPE, {"index dim 1 (4)", "src dim 1 (1)"});
  ExpectRefused(ScatterReduceCall(input, 0, Array(kI64, {2, 5}),
                                  Array(kF32, {2, 5}), "sum"),
                SJ_ERROR_SHAPE, {"index dim 1 (5)", "input dim 1 (4)"});
}

}  // namespace
}  // namespace shapejit::conformance
