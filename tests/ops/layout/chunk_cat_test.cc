#include <optional>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

using Arrays = std::vector<Array>;

Invocation CallOfChunkCat(const Arrays& tensors, int64_t dim, int64_t chunks) {
  return {"chunk_cat",
          {{"tensors", tensors}, {"dim", dim}, {"num_chunks", chunks}}};
}

// Takes each element of each tensor to its place.
Case ChunkCat(const Arrays& tensors, int64_t dim, int64_t chunks,
              std::optional<DType> dtype = {}) {
  Invocation call = CallOfChunkCat(tensors, dim, chunks);
  if (dtype) call.arguments.emplace_back("dtype", NameOf(*dtype));
  if (dim < 0) dim += tensors[0].rank();
  const auto length_of = [&](const Shape& shape) {
    return CountOf({shape.begin() + dim, shape.end()});
  };
  const auto chunk_size_of = [&](Shape shape) {
    shape[dim] = (shape[dim] + chunks - 1) / chunks;
    return length_of(shape);
  };
  int64_t width = 0;
  for (const Array& tensor : tensors) width += chunk_size_of(tensor.shape());
  Shape shape(tensors[0].shape().begin(), tensors[0].shape().begin() + dim);
  shape.insert(shape.end(), {chunks, width});

  Array result(dtype.value_or(tensors[0].dtype()), shape);
  int64_t column = 0;
  for (const Array& tensor : tensors) {
    const int64_t length = length_of(tensor.shape());
    const int64_t size = chunk_size_of(tensor.shape());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const int64_t row = i / length * chunks + i % length / size;
      result.Set(row * width + column + i % length % size, tensor[i]);
    }
    column += size;
  }
  return {call, result};
}

TEST(ChunkCat, PadsTheLastChunksWithZeros) {
  ExpectEager(Giving(ChunkCat({Vector(kI32, {1, 2, 3, 4, 5})}, 0, 4),
                     {1, 2, 3, 4, 5, 0, 0, 0}));
  ExpectEager(Giving(
      ChunkCat({Array(kI32, {3, 2}, {1, 2, 3, 4, 5, 6}), Vector(kI32, {7})}, 0,
               2),
      {1, 2, 3, 4, 7, 5, 6, 0, 0, 0}));
}

TEST(ChunkCat, FlattensChunksAndRefusesAnOutThatIsNotFlat) {
  const Array tensor = Random(1).Anything(kF32, {4, 3, 2});
  const Case test = ChunkCat({tensor, tensor}, 0, 2);
  EXPECT_EQ(test.expected.shape(), (Shape{2, 24}));
  ExpectEager(test);

  const Device& device = TestDevice();
  const Placed input(device, tensor, Layout::kContiguous, kPoisons[0]);
  ExpectError(SJ_ERROR_SHAPE, {"[2,6,2]", "[2,24]"}, [&] {
    device.CallInto("chunk_cat",
                    {Arg::List({input.view(), input.view()}), 0, 2},
                    {device.Allocate(kF32, {2, 6, 2})});
  });
}

TEST(ChunkCat, MovesEveryDType) {
  Random random(2);
  for (const DType dtype : Sweep(kAllDTypes)) {
    ExpectEager(ChunkCat(
        {random.Anything(dtype, {2, 7, 19}), random.Anything(dtype, {2, 100})},
        1, 3));
  }
}

TEST(ChunkCat, CastsToDTypeOrToThatOfOut) {
  Random random(3);
  for (const auto& [from, to] : std::vector<std::pair<DType, DType>>{
           {kI8, kF32}, {kBF16, kF32}, {kF64, kF16}, {kI64, kU8}}) {
    Case test =
        ChunkCat({random.Anything(from, {5, 31}), random.Anything(from, {64})},
                 0, 2, to);
    ExpectEager(test);
    test.call.arguments.pop_back();  // The dtype.
    ExpectEager(test, {Layout::kContiguous, Layout::kSpaced});
  }
  Case saturating = ChunkCat({Vector(kF32, {0, 0, 0, 0})}, 0, 1, kI8);
  saturating.call.arguments[0].second =
      Arrays{Vector(kF32, {-1.9, 300, -kInf, kNan})};
  saturating.expected = Array(kI8, {1, 4}, {-1, 127, -128, 0});
  ExpectEager(saturating);
}

TEST(ChunkCat, TakesNothingFromEmptyTensors) {
  const Array none(kI32, {0, 5});
  ExpectEager(Giving(
      ChunkCat({none, Vector(kI32, {1, 2, 3}), Array(kI32, {4, 0}), none}, 0,
               2),
      {1, 2, 3, 0}));
  ExpectEager(ChunkCat({none, none}, 0, 3));
  ExpectEager(ChunkCat({none, none}, 1, 3));
}

TEST(ChunkCat, TakesThousandsOfTensorsWithNoNewKernel) {
  Random random(4);
  const std::vector layouts = {Layout::kContiguous, Layout::kSpaced};
  ExpectEager(ChunkCat({Vector(kI16, {1, 2})}, 0, 3), layouts);
  const int64_t loaded = KernelsLoaded();
  Arrays tensors;
  // A launch takes 120.
  for (const size_t count : {120, 121, 2000}) {
    while (tensors.size() < count) {
      const int64_t least = count > 121 ? 0 : 1;
      tensors.push_back(random.Anything(kI16, {random.Between(least, 7)}));
    }
    ExpectEager(ChunkCat(tensors, 0, 3), {layouts[count % 2]});
  }
  EXPECT_EQ(KernelsLoaded(), loaded);
}

TEST(ChunkCat, SharesLargeOutputsAmongTasks) {
  Random random(5);
  // The second is past 8 MiB, where stores may go round the cache.
  for (const int64_t rows : {101, 1'051}) {
    Arrays tensors = {random.Anything(kI64, {rows, 1'001})};
    for (int64_t i = 0; i < 130; ++i) {
      tensors.push_back(random.Anything(kI64, {i}));
    }
    ExpectEager(ChunkCat(tensors, 0, 7), {Layout::kMisaligned});
  }
}

TEST(ChunkCat, MatchesTheReferenceOnRandomCalls) {
  for (int seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t dim = random.Between(0, 3);
    const Shape leading = random.ShapeOfRank(dim, 3);
    const int64_t same_rank = random.Between(0, 2);
    const DType dtype = random.OneIn(2) ? kU8 : kF32;
    Arrays tensors;
    for (int64_t i = random.Between(1, 4); i > 0; --i) {
      Shape shape = random.ShapeOfRank(
          same_rank != 0 ? same_rank : random.Between(1, 3), 7);
      shape.insert(shape.begin(), leading.begin(), leading.end());
      tensors.push_back(random.Anything(dtype, shape));
    }
    ExpectEager(ChunkCat(tensors, same_rank != 0 ? -same_rank : dim,
                         random.Between(1, 9)));
  }
}

TEST(ChunkCat, RunsThroughPlans) {
  Random random(6);
  ExpectPlans({"[2,N,3]", "[2,N]"}, [&](int64_t n) {
    return ChunkCat(
        {random.Anything(kBF16, {2, n, 3}), random.Anything(kBF16, {2, n})}, 1,
        4, kF32);
  });
}

TEST(ChunkCat, ReachesFarOffsets) {
  Random random(7);
  ExpectFarOffsets(ChunkCat(
      {random.Anything(kU8, {3, 5}), random.Anything(kU8, {4})}, 0, 3));
}

TEST(ChunkCat, FollowsTheOverlapRules) {
  Random random(8);
  ExpectOverlapRules(ChunkCat(
      {random.Anything(kI32, {30, 5}), random.Anything(kI32, {41})}, 0, 4));
}

TEST(ChunkCat, RefusesWrongArguments) {
  const Array matrix(kF32, {2, 3});
  const Array row(kF32, {3});
  ExpectRefused(CallOfChunkCat({}, 0, 2), SJ_ERROR_VALUE, {"an empty list"});
  ExpectRefused(CallOfChunkCat({row}, 0, 0), SJ_ERROR_VALUE,
                {"num_chunks (0)"});
  ExpectRefused(CallOfChunkCat({row, Array(kF32, {})}, 0, 2), SJ_ERROR_SHAPE,
                {"tensors[1]", "0-d"});
  ExpectRefused(CallOfChunkCat({row, row.Cast(kF16)}, 0, 2), SJ_ERROR_TYPE,
                {"tensors[1] (f16[3])"});
  ExpectRefused(CallOfChunkCat({matrix, row}, 1, 2), SJ_ERROR_INDEX,
                {"tensors[1]", "no dim 1"});
  ExpectRefused(CallOfChunkCat({matrix}, -3, 2), SJ_ERROR_INDEX, {"dim (-3)"});
  ExpectRefused(CallOfChunkCat({matrix, row}, -1, 2), SJ_ERROR_SHAPE,
                {"tensors[1]", "negative"});
  ExpectRefused(CallOfChunkCat({matrix, Array(kF32, {4, 3})}, 1, 2),
                SJ_ERROR_SHAPE, {"tensors[1] dim 0 (4)", "(2)"});
  ExpectRefused(CallOfChunkCat({row}, 0, INT64_MAX), SJ_ERROR_SHAPE, {"2^63"});
  ExpectRefused(CallOfChunkCat({Array(kF32, Shape(8, 1))}, 7, 1),
                SJ_ERROR_SHAPE, {"9 dims"});
}

}  // namespace
}  // namespace shapejit::conformance
