#include <cstdint>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

Invocation AppendingTo(const Array& cache, const Array& update,
                       const Array& positions) {
  return {"append_cache",
          {{"cache", cache}, {"update", update}, {"position", positions}}};
}

Case AppendCache(const Array& cache, const Array& update,
                 const Array& positions, int64_t growth = 0) {
  Shape shape = cache.shape();
  const int64_t cached = shape[2];
  const int64_t count = update.shape()[2];
  shape[2] += growth;
  Array result(cache.dtype(), shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t token = i / shape[3] % shape[2];
    const int64_t plane = i / shape[3] / shape[2];
    const auto own = token - static_cast<int64_t>(positions[plane / shape[1]]);
    if (own >= 0 && own < count) {
      result.Set(i, update[(plane * count + own) * shape[3] + i % shape[3]]);
    } else if (token < cached) {
      result.Set(i, cache[(plane * cached + token) * shape[3] + i % shape[3]]);
    }
  }
  Invocation call = AppendingTo(cache, update, positions);
  if (growth > 0) call.arguments.emplace_back("capacity", shape[2]);
  return {call, result};
}

TEST(AppendCache, WritesEachSequenceAtItsOwnPosition) {
  const Array cache(kF32, {2, 1, 3, 1}, {1, 2, 3, 4, 5, 6});
  const Array update(kF32, {2, 1, 1, 1}, {7, 8});
  ExpectEager(Giving(AppendCache(cache, update, Vector(kI32, {2, 0})),
                     {1, 2, 7, 8, 5, 6}));
  ExpectEager(Giving(AppendCache(cache, update, Vector(kI64, {4, 3}), 2),
                     {1, 2, 3, 0, 7, 4, 5, 6, 8, 0}));
}

TEST(AppendCache, RoundsToTheCachesDTypeInPlace) {
  Random random(1);
  for (const DType dtype : Sweep({kF32, kF16, kBF16})) {
    ExpectInPlace(
        AppendCache(random.Anything(dtype, {2, 3, 9, 19}),
                    random.Anything(kF32, {2, 3, 2, 19}), Vector(kI64, {7, 1})),
        "cache");
  }
}

TEST(AppendCache, GrowsALargeOrAnEmptyCache) {
  Random random(2);
  for (const int64_t cached : {0, 700}) {
    ExpectEager(AppendCache(random.Fractions(kF32, {1, 3, cached, 64}),
                            random.Fractions(kF32, {1, 3, 2, 64}),
                            Array(kI64, {1}, {static_cast<Number>(cached)}), 2),
                {Layout::kContiguous});
  }
}

TEST(AppendCache, ABadPositionWritesNothing) {
  for (const Number position : {-1, 3}) {
    ExpectRefusedInPlace(
        AppendingTo(Array(kF32, {2, 1, 4, 2}, {1}), Array(kF32, {2, 1, 2, 2}),
                    Vector(kI64, {0, position})),
        "cache", SJ_ERROR_INDEX, {"position holds", "from 0 to 2"});
  }
}

}  // namespace
}  // namespace shapejit::conformance
