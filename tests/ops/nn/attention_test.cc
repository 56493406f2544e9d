#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

struct Attending {
  // Fractions, for [sequences, heads, queries, width] and a cache of `keys`.
  Attending(const Shape& shape, int64_t groups, int64_t keys,
            DType cache = kF32, Random random = Random(1))
      : query(random.Fractions(kF32, shape)),
        key(random.Fractions(cache, {shape[0], groups, keys, shape[3]})),
        value(random.Fractions(cache, key.shape())) {}

  bool Sees(int64_t sequence, int64_t token, int64_t place) const {
    const auto length =
        static_cast<int64_t>(lengths ? (*lengths)[sequence] : key.shape()[2]);
    const int64_t behind =
        past.value_or(std::max<int64_t>(length - query.shape()[2], 0)) + token -
        place;
    return place < length &&
           (!is_causal || (behind >= 0 && behind < window.value_or(INT64_MAX)));
  }

  // The softmax of one row, before it is divided by its sum.
  std::vector<Number> Weights(int64_t row, int64_t first_key,
                              const Array& biases) const {
    const auto& shape = query.shape();
    const int64_t keys = key.shape()[2];
    std::vector<Number> scores(keys, -kInf);
    for (int64_t t = 0; t < keys; ++t) {
      const Number given = biases[row * keys + t];
      const Number bias = biases.dtype() == kBool ? std::log(given) : given;
      if (bias == -kInf || !Sees(row / shape[2] / shape[1], row % shape[2], t))
        continue;
      Number score = 0;
      for (int64_t d = 0; d < shape[3]; ++d) {
        score +=
            query[row * shape[3] + d] * key[(first_key + t) * shape[3] + d];
      }
      score /= std::sqrt(static_cast<Number>(shape[3]));
      if (softcap) score = *softcap * std::tanh(score / *softcap);
      // In f32, the lowest bias leaves nothing of a score.
      scores[t] = static_cast<float>(score + bias);
    }
    const Number peak = keys > 0 ? std::ranges::max(scores) : 0;
    for (Number& score : scores) {
      score = score == -kInf ? 0 : std::exp(score - peak);
    }
    return scores;
  }

  Array Expected() const {
    const auto& shape = query.shape();
    const int64_t keys = key.shape()[2];
    const int64_t width = value.shape()[3];
    const Array biases = mask.value_or(Array(kF32, {}))
                             .Expand({shape[0], shape[1], shape[2], keys});
    Array result(query.dtype(), {shape[0], shape[1], shape[2], width});
    for (int64_t row = 0; row * width < result.size(); ++row) {
      const int64_t first = row / shape[2] / (shape[1] / key.shape()[1]) * keys;
      const std::vector<Number> weights = Weights(row, first, biases);
      for (int64_t e = 0; e < width; ++e) {
        Number sum = 0;
        Number total = 0;
        for (int64_t t = 0; t < keys; ++t) {
          if (weights[t] == 0) continue;
          sum += weights[t] * value[(first + t) * width + e];
          total += weights[t];
        }
        result.Set(row * width + e, total == 0 ? 0 : sum / total);
      }
    }
    return result;
  }

  Invocation Call() const {
    Invocation call = {"attention",
                       {{"query", query}, {"key", key}, {"value", value}}};
    if (mask) call.arguments.emplace_back("mask", *mask);
    if (lengths) call.arguments.emplace_back("lengths", *lengths);
    if (past) call.arguments.emplace_back("past", *past);
    if (window) call.arguments.emplace_back("window", *window);
    if (softcap) call.arguments.emplace_back("softcap", *softcap);
    call.arguments.emplace_back("is_causal", is_causal);
    return call;
  }

  Case Test() const {
    return {Call(), Expected(), {.either_zero = true, .absolute = 1e-6}};
  }
  void Expect() const { ExpectEager(Test(), {Layout::kContiguous}); }

  Array query;
  Array key;
  Array value;
  std::optional<Array> mask;
  std::optional<Array> lengths;
  std::optional<int64_t> past;
  std::optional<int64_t> window;
  std::optional<double> softcap;
  bool is_causal = false;
};

// A CPU has one kernel for the first two, and another for the last.
const std::vector<int64_t> kQueryCounts = {1, 3, 19};

TEST(Attention, AveragesTheValuesThatAQuerySees) {
  Attending test({1, 1, 2, 1}, 1, 2);
  test.key = Array(kF32, {1, 1, 2, 1});
  test.value = Array(kF32, {1, 1, 2, 1}, {2, 4});
  ExpectEager(Giving(test.Test(), {3, 3}));
  test.is_causal = true;
  ExpectEager(Giving(test.Test(), {2, 3}));
}

TEST(Attention, TakesGroupsOfHeadsInAnyLayout) {
  for (const int64_t queries : {1, 6}) {
    Attending test({2, 6, queries, 5}, 2, 9);
    test.value = Random(2).Fractions(kF32, {2, 2, 9, 11});
    ExpectEager(test.Test());
  }
}

TEST(Attention, ReadsNarrowCaches) {
  for (const DType cache : Sweep({kF16, kBF16})) {
    for (const int64_t queries : kQueryCounts) {
      Attending({1, 2, queries, 24}, 1, 37, cache).Expect();
    }
  }
}

// Tensor cores take these. They round each weight, and then the result, which
// is an average of values below 1.
TEST(Attention, TakesManyNarrowQueries) {
  for (const DType dtype : Sweep({kF16, kBF16})) {
    const auto expect = [&](Attending test) {
      test.query = test.query.Cast(dtype);
      Case rounded = test.Test();
      rounded.tolerance.absolute = dtype == kF16 ? 0x1p-10 : 0x1p-7;
      ExpectEager(rounded, {Layout::kContiguous, Layout::kTransposed});
    };
    Attending wide({1, 2, 67, 128}, 1, 70, dtype);
    wide.is_causal = true;
    wide.window = 40;
    wide.past = -2;
    expect(wide);

    Attending odd({2, 1, 17, 21}, 1, 45, dtype);
    odd.value = Random(2).Fractions(dtype, {2, 1, 45, 35});
    odd.lengths = Vector(kI32, {45, 33});
    odd.value.Set(odd.value.size() - 1, kNan);
    odd.mask = Random(4).Among(kF32, {17, 45}, {0, 6, -kInf});
    odd.softcap = 0.5;
    expect(odd);
  }
}

TEST(Attention, TakesHeadsOfAnyWidth) {
  Attending({1, 1, 2, 301}, 1, 9).Expect();
}

TEST(Attention, DividesALongCacheAmongThreads) {
  Attending({1, 3, 1, 64}, 1, 1100).Expect();
}

TEST(Attention, FollowsAWindowFromAnyPast) {
  for (const int64_t queries : kQueryCounts) {
    Attending test({1, 2, queries, 8}, 1, 150);
    test.is_causal = true;
    test.Expect();
    test.window = 70;
    test.Expect();
    for (const int64_t past : {-2, 60, 400}) {
      test.past = past;
      test.Expect();
    }
  }
}

TEST(Attention, NeverReadsPastASequencesLength) {
  for (const int64_t queries : kQueryCounts) {
    Attending test({3, 2, queries, 8}, 1, 70);
    test.lengths = Vector(kI32, {33, 0, 70});
    for (int64_t i = int64_t{33} * 8; i < int64_t{140} * 8; ++i) {
      test.key.Set(i, kNan);
      test.value.Set(i, kNan);
    }
    test.Expect();
    test.is_causal = true;
    test.Expect();
  }
}

TEST(Attention, GivesZeroForARowThatSeesNothing) {
  for (const int64_t queries : kQueryCounts) {
    Attending test({2, 2, queries, 8}, 2, 67);
    test.mask = Random(3).Integers(kBool, {2, 1, queries, 67}, 0, 1);
    for (int64_t t = 0; t < 67; ++t) test.mask->Set(t, 0);
    test.Expect();
  }
}

// Such a row averages all the values, so its keys must not be skipped.
TEST(Attention, AddsTheLowestBiasEvenToAWholeRow) {
  constexpr Number kLowest = -0x1.fffffep127;
  for (const int64_t queries : kQueryCounts) {
    Attending test({2, 1, queries, 8}, 1, 140);
    test.softcap = 0.5;
    test.mask = Random(4).Among(kF32, {2, 1, queries, 140}, {0, -1.5, -kInf});
    for (int64_t i = 0; i < test.mask->size(); ++i) {
      if (i < 140 || i % 140 >= 60) test.mask->Set(i, kLowest);
    }
    test.Expect();
  }
}

TEST(Attention, TakesEmptyTensors) {
  Attending({0, 2, 3, 4}, 1, 5).Expect();
  Attending({1, 2, 0, 4}, 1, 5).Expect();
  Attending({1, 2, 3, 4}, 1, 0).Expect();
  Attending({1, 2, 19, 4}, 1, 0).Expect();
}

TEST(Attention, ServesPlansOfAnyLength) {
  ExpectPlans({"[1,2,1,16]", "[1,1,N,16]", "[1,1,N,16]"},
              [](int64_t n) { return Attending({1, 2, 1, 16}, 1, n).Test(); });
}

TEST(Attention, ReachesFarElements) {
  ExpectFarOffsets(Attending({3, 2, 2, 4}, 1, 3).Test());
}

TEST(Attention, RefusesWhatDoesNotFit) {
  Attending test({2, 3, 1, 4}, 2, 5);
  ExpectRefused(test.Call(), SJ_ERROR_SHAPE, {"(3)", "multiple", "(2)"});
  test = Attending({2, 2, 1, 4}, 2, 5);
  test.lengths = Vector(kI32, {5, 6});
  ExpectRefused(test.Call(), SJ_ERROR_INDEX, {"lengths holds 6", "to 5"});
  test.lengths.reset();
  test.window = 0;
  ExpectRefused(test.Call(), SJ_ERROR_VALUE, {"window (0)"});
}

}  // namespace
}  // namespace shapejit::conformance
