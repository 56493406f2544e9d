#include <algorithm>
#include <optional>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

struct OneHotOptions {
  int64_t classes = -1;
  Operand on = 1;
  Operand off = 0;
  int64_t axis = -1;
  bool wrap_negative = false;
  std::optional<DType> dtype;
};

Case OneHot(const Array& indices, const OneHotOptions& options = {}) {
  Invocation call = {"one_hot",
                     {{"indices", indices},
                      {"num_classes", options.classes},
                      {"on_value", options.on},
                      {"off_value", options.off},
                      {"axis", options.axis},
                      {"wrap_negative", options.wrap_negative}}};
  if (options.dtype) {
    call.arguments.emplace_back("dtype", NameOf(*options.dtype));
  }

  const DType dtype = options.dtype.value_or(AsArray(options.on, kI64).dtype());
  int64_t classes = std::max<int64_t>(options.classes, 0);
  for (int64_t i = 0; options.classes == -1 && i < indices.size(); ++i) {
    classes = std::max(classes, static_cast<int64_t>(indices[i]) + 1);
  }
  Shape shape = indices.shape();
  const int64_t axis = options.axis + (options.axis < 0 ? shape.size() + 1 : 0);
  const int64_t inner = CountOf({shape.begin() + axis, shape.end()});
  shape.insert(shape.begin() + axis, classes);

  Array result(dtype, shape, {AsArray(options.off, dtype)[0]});
  const Number on = AsArray(options.on, dtype)[0];
  for (int64_t i = 0; i < indices.size(); ++i) {
    auto hot = static_cast<int64_t>(indices[i]);
    if (hot < 0 && options.wrap_negative) hot += classes;
    if (hot < 0 || hot >= classes) continue;
    result.Set((i / inner * classes + hot) * inner + i % inner, on);
  }
  return {call, result};
}

TEST(OneHot, GivesRowsOfOffValueForIndicesOutside) {
  const Array indices = Vector(kI64, {2, -1, 3, -3, -4, 0x1p32});
  ExpectEager(Giving(OneHot(indices, {.classes = 3}),
                     {0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  ExpectEager(Giving(OneHot(indices, {.classes = 3, .wrap_negative = true}),
                     {0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0}));
  for (const DType dtype : {kI32, kI64}) {
    ExpectEager(OneHot(Vector(dtype, EdgeValues(dtype)),
                       {.classes = 3, .wrap_negative = true}));
  }
}

TEST(OneHot, SharesLongLinesOfFewClassesAmongTasks) {
  const Array indices = Random(21).Integers(kI64, {2, 12'007}, -5, 4);
  ExpectEager(OneHot(indices, {.classes = 3, .axis = 1, .wrap_negative = true}),
              {Layout::kContiguous});
}

TEST(OneHot, WritesAllOfNineMillionElements) {
  for (int seed = 0; seed < 2; ++seed) {
    const Array indices = Random(seed).Integers(kI32, {19, 16, 15}, 0, 2049);
    const Case test =
        OneHot(indices, {.classes = 2048, .on = -63, .off = 89, .axis = 3});
    ASSERT_EQ(test.expected.size(), 9'338'880);
    ExpectEager(test, {Layout::kContiguous});
  }
}

TEST(OneHot, WritesAllOfNineMillionElementsFromTensorValues) {
  for (int seed = 2; seed < 5; ++seed) {
    Random random(seed);
    Array on = random.Integers(kI16, {8, 5}, 0, 50);
    Array off = random.Integers(kI16, {1, 3, 6, 3, 8, 3, 1, 6}, 0, 50);
    on.Set(0, -63);
    off.Set(0, 89);
    ExpectEager(OneHot(random.Integers(kI32, {19, 16, 15}, 0, 2049),
                       {.classes = 2048, .on = on, .off = off, .axis = 3}),
                {seed == 2 ? Layout::kContiguous : Layout::kMisaligned});
  }
}

TEST(OneHot, MakesEveryDType) {
  Random random(1);
  for (const DType dtype : Sweep(kAllDTypes)) {
    for (const int64_t axis : {0, 1, 2}) {
      ExpectEager(OneHot(
          random.Integers(kI32, {5, 7}, -1, 19),
          {.classes = 19, .on = 0, .off = 77, .axis = axis, .dtype = dtype}));
    }
  }
}

TEST(OneHot, KeepsNanInfinityAndTheSignOfZero) {
  const Array indices = Vector(kI32, {1, 0, 5});
  for (const DType dtype : Sweep({kF16, kBF16, kF32, kF64})) {
    for (const auto& [on, off] :
         {std::pair<Number, Number>(kNan, -0.0), {0, -kInf}}) {
      ExpectEager(OneHot(indices, {.classes = 4,
                                   .on = Array(dtype, {}, {on}),
                                   .off = Array(dtype, {2}, {off, 1})}));
    }
  }
}

TEST(OneHot, ConvertsAndPromotesTensorValues) {
  const Array indices = Vector(kI64, {1, 0});
  OneHotOptions options = {.classes = 2,
                           .on = Vector(kF32, {0.1}),
                           .off = Vector(kI8, {-3}),
                           .dtype = kBF16};
  ExpectEager(OneHot(indices, options));

  options.on = Vector(kU8, {200});
  options.dtype = kI16;
  Case promoted = Giving(OneHot(indices, options), {-3, 200, 200, -3});
  promoted.call.arguments.pop_back();  // The dtype.
  ExpectEager(promoted);
}

TEST(OneHot, FindsTheNumberOfClasses) {
  Random random(2);
  for (const DType dtype : {kI32, kI64}) {
    ExpectEager(OneHot(random.Integers(dtype, {9, 11}, -4, 20)));
    ExpectEager(OneHot(Vector(dtype, {-2, -1})));
    Array many = random.Integers(dtype, {70'001}, 0, 1);
    many.Set(dtype == kI32 ? 0 : 70'000, 2);
    ExpectEager(OneHot(many), {Layout::kMisaligned});
  }
  ExpectEager(Giving(OneHot(Vector(kI64, {1, -2}), {.wrap_negative = true}),
                     {0, 1, 1, 0}));
}

TEST(OneHot, TakesEmptyAndZeroDimTensors) {
  ExpectEager(Giving(OneHot(Array(kI64, {}, {2})), {0, 0, 1}));
  ExpectEager(OneHot(Array(kI64, {}, {1}), {.classes = 4, .axis = 0}));
  ExpectEager(OneHot(Array(kI64, {0})));
  ExpectEager(OneHot(Array(kI64, {3, 0}), {.classes = 4, .axis = 1}));
  ExpectEager(OneHot(Array(kI64, {3}), {.classes = 0}));
}

TEST(OneHot, SharesLargeOutputsAmongTasks) {
  Random random(3);
  struct Geometry {
    Shape shape;
    int64_t classes;
    int64_t axis;
  };
  // The last two are past 8 MiB, where stores may go round the cache.
  for (const auto& [shape, classes, axis] :
       std::vector<Geometry>{{{}, 400'003, 0},
                             {{90'001}, 5, 1},
                             {{90'001}, 5, 0},
                             {{7, 1'031}, 601, 1},
                             {{7'001}, 601, 1}}) {
    ExpectEager(OneHot(random.Integers(kI32, shape, 0, classes),
                       {.classes = classes, .axis = axis, .dtype = kF16}),
                {Layout::kContiguous, Layout::kMisaligned});
  }
}

TEST(OneHot, MatchesTheReferenceOnRandomCalls) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t rank = random.Between(0, 7);
    const Shape shape = random.ShapeOfRank(rank, rank < 4 ? 6 : 2);
    const int64_t classes = random.Between(1, 40);
    ExpectEager(OneHot(random.Integers(kI32, shape, -classes - 1, classes),
                       {.classes = classes,
                        .on = random.Between(-100, 100),
                        .off = random.Between(-100, 100),
                        .axis = random.Between(-rank - 1, rank),
                        .wrap_negative = random.OneIn(2),
                        .dtype = random.OneIn(2) ? kI8 : kI64}));
  }
}

TEST(OneHot, RunsThroughPlans) {
  Random random(4);
  ExpectPlans({"[N]"}, [&](int64_t n) {
    return OneHot(random.Integers(kI64, {n}, -1, 8),
                  {.classes = 8, .dtype = kF16});
  });
  ExpectPlans({"[2,N]"}, [&](int64_t n) {
    return OneHot(random.Integers(kI32, {2, n}, -1, 4),
                  {.axis = 1, .dtype = kF32});
  });
}

TEST(OneHot, ReachesFarOffsets) {
  ExpectFarOffsets(OneHot(Random(5).Integers(kI32, {3, 5}, 0, 6),
                          {.classes = 7, .dtype = kU8}));
}

TEST(OneHot, FollowsTheOverlapRules) {
  ExpectOverlapRules(OneHot(Random(6).Integers(kI64, {300}, 0, 6),
                            {.classes = 7,
                             .on = Vector(kI64, {5, 1, 1}),
                             .off = Vector(kI64, {-5, 1, 1})}));
}

TEST(OneHot, RefusesWrongArguments) {
  const Array indices(kI64, {3});
  const auto with = [&](const std::string& name, const Operand& value) {
    return Invocation{"one_hot", {{"indices", indices}, {name, value}}};
  };
  ExpectRefused(with("num_classes", -2), SJ_ERROR_VALUE, {"num_classes", "-2"});
  ExpectRefused(with("axis", 2), SJ_ERROR_INDEX, {"axis", "2"});
  ExpectRefused(with("on_value", 0.5), SJ_ERROR_VALUE, {"on_value", "0.5"});
  ExpectRefused(with("off_value", Array(kI64, {0})), SJ_ERROR_SHAPE,
                {"off_value", "empty"});
  ExpectRefused({"one_hot", {{"indices", indices.Cast(kI16)}}}, SJ_ERROR_TYPE,
                {"indices", "i16"});
  ExpectRefused({"one_hot", {{"indices", Vector(kI64, {INT64_MAX})}}},
                SJ_ERROR_SHAPE, {"9223372036854775807"});
}

}  // namespace
}  // namespace shapejit::conformance
