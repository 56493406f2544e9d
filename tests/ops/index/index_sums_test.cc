// Long sums at indices stay within 2^-14 of the sum of their terms' magnitudes,
// whichever way a call is carried out.

#include <cmath>
#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// In f32, adding the small term to the large one changes nothing.
constexpr Number kLarge = 0x1p14;
constexpr Number kSmall = 0x1p-10;
constexpr Number kBound = 0x1p-14;

// Each column is kLarge, then kSmall many times, and last -kLarge.
Array Terms(DType dtype, const Shape& shape) {
  Array terms(dtype, shape, {kSmall});
  const int64_t columns = terms.size() / shape[0];
  for (int64_t column = 0; column < columns; ++column) {
    terms.Set(column, kLarge);
    terms.Set(terms.size() - 1 - column, -kLarge);
  }
  return terms;
}

struct Way {
  const char* name;
  Shape cells;
  int64_t terms;
  Layout layout = Layout::kContiguous;
  bool only_on_cpus = false;  // It is nothing new, and slow, in a simulator.
};

const std::vector<Way> kWays = {
    {"few cells", {5, 1}, 3'002},
    {"columns", {5, 3}, 3'002},
    {"columns with gaps", {5, 3}, 3'002, Layout::kSpaced},
    {"whole rows", {5, 9}, 3'002, Layout::kExpanded, true},
    {"totals for each task", {5, 1}, 40'002, Layout::kContiguous, true},
    {"few updates of many cells",
     {200'001, 1},
     3'002,
     Layout::kContiguous,
     true},
    {"rows for each task", {22'001, 3}, 9'002, Layout::kExpanded, true},
    {"pieces of columns", {1'400, 49}, 3'002, Layout::kContiguous, true},
    {"pieces of lines", {9'400, 7}, 3'002, Layout::kTransposed, true}};

bool IsWorthRunning(const Way& way) {
  return !way.only_on_cpus || TestDeviceName().starts_with("cpu");
}

// All terms go to the last row of cells, which start as zeros.
Case ScatterOfTerms(const Way& way, DType dtype, const std::string& reduce,
                    bool include_self) {
  const Shape updates = {way.terms, way.cells[1]};
  const Number divisor = reduce == "mean" ? way.terms + include_self : 1;
  Array expected(dtype, way.cells);
  for (int64_t column = 0; column < way.cells[1]; ++column) {
    expected.Set(expected.size() - 1 - column,
                 (way.terms - 2) * kSmall / divisor);
  }
  return {{"scatter_reduce",
           {{"input", Array(dtype, way.cells)},
            {"dim", int64_t{0}},
            {"index", Array(kI64, updates, {way.cells[0] - 1.0L})},
            {"src", Terms(dtype, updates)},
            {"reduce", reduce},
            {"include_self", include_self}}},
          expected,
          {.absolute = kBound * 2 * kLarge / divisor}};
}

void ExpectScatter(const Way& way, const Case& test) {
  SCOPED_TRACE(way.name);
  const Layout others =
      way.layout == Layout::kExpanded ? Layout::kContiguous : way.layout;
  ExpectEagerWith(test, {others, way.layout, others, others});
}

TEST(IndexSums, AScatteredSumDoesNotStall) {
  for (const Way& way : kWays) {
    if (!IsWorthRunning(way)) continue;
    ExpectScatter(way, ScatterOfTerms(way, kF32, "sum", true));
  }
  ExpectScatter(kWays[1], ScatterOfTerms(kWays[1], kF32, "sum", false));
  ExpectScatter(kWays[1], ScatterOfTerms(kWays[1], kF16, "sum", false));
}

TEST(IndexSums, AScatteredMeanDoesNotStall) {
  for (const Way& way : kWays) {
    if (!IsWorthRunning(way)) continue;
    ExpectScatter(way, ScatterOfTerms(way, kBF16, "mean", false));
  }
  ExpectScatter(kWays[1], ScatterOfTerms(kWays[1], kF32, "mean", true));
}

Case IntoOneCell(Number self, const Array& values, const std::string& reduce,
                 Number expected) {
  return {{"scatter_reduce",
           {{"input", Vector(kF32, {self})},
            {"dim", int64_t{0}},
            {"index", Array(kI64, values.shape())},
            {"src", values},
            {"reduce", reduce}}},
          Vector(kF32, {expected})};
}

TEST(IndexSums, AScatteredMeanDoesNotOverflow) {
  ExpectEager(IntoOneCell(3e38, Array(kF32, {3}, {3e38}), "mean", 3e38),
              {Layout::kContiguous});
}

// Any part of these factors that lacks the zero is infinite.
TEST(IndexSums, AScatteredProductIsNotCutIntoParts) {
  const int64_t count = TestDeviceName().starts_with("cpu") ? 100'000 : 1'100;
  ExpectEager(IntoOneCell(0, Array(kF32, {count}, {2}), "prod", 0),
              {Layout::kContiguous});
}

TEST(IndexSums, OnePlanServesShortAndLongLines) {
  Program program;
  program.Output(
      program.Call("scatter_reduce",
                   {program.Input("f32[n,k]"), 0, program.Input("i64[m,k]"),
                    program.Input("f32[m,k]"), "sum"}));
  const Plan plan(TestDevice(), program);
  for (const Way& way : {Way{"short", {5, 3}, 2}, kWays[1], kWays[5]}) {
    if (!IsWorthRunning(way)) continue;
    ExpectRun(plan, ScatterOfTerms(way, kF32, "sum", true));
  }
}

// All of a row's weights go to its last bin.
Case BincountOfTerms(const Shape& batch, int64_t bins, const char* length) {
  constexpr int64_t kCount = 3'002;
  Shape shape = batch;
  shape.push_back(kCount);
  const Array x(kI32, shape, {bins - 1.0L});
  const Array weights = Terms(kF32, {kCount}).Expand(shape);
  shape.back() = bins;
  Array expected(kF32, shape);
  for (int64_t i = bins - 1; i < expected.size(); i += bins) {
    expected.Set(i, (kCount - 2) * kSmall);
  }
  return {{"bincount", {{"x", x}, {"weights", weights}, {length, bins}}},
          expected,
          {.absolute = kBound * 2 * kLarge}};
}

TEST(IndexSums, AWeightedBincountDoesNotStall) {
  const std::vector<Layout> layouts = {Layout::kContiguous};
  for (const int64_t bins : {3, 140'001}) {
    ExpectEager(BincountOfTerms({}, bins, "length"), layouts);
    ExpectEager(BincountOfTerms({}, bins, "minlength"), layouts);
  }
  ExpectEager(BincountOfTerms({4}, 3, "length"), layouts);
  if (!TestDeviceName().starts_with("cpu")) return;
  // Enough rows for several tasks, and more bins than there are tallies.
  ExpectEager(BincountOfTerms({33}, 5, "length"), layouts);
  ExpectEager(BincountOfTerms({}, 1'100'001, "length"), layouts);
}

}  // namespace
}  // namespace shapejit::conformance
