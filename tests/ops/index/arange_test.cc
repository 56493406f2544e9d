#include <cstdint>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

Case Counting(int64_t start, int64_t end, int64_t step, DType dtype) {
  std::vector<Number> terms;
  for (int64_t i = 0;; ++i) {
    const Number term = start + static_cast<Number>(i) * step;
    if (step > 0 ? term >= end : term <= end) break;
    terms.push_back(term);
  }
  Array expected(dtype, {std::ssize(terms)});
  for (int64_t i = 0; i < expected.size(); ++i) expected.Set(i, terms[i]);
  return {{"arange",
           {{"start", start},
            {"end", end},
            {"step", step},
            {"dtype", NameOf(dtype)}}},
          expected};
}

TEST(Arange, CountsUpAndDownInEachDType) {
  for (const DType dtype : Sweep({kI64, kU8, kF16, kF32})) {
    ExpectEager(Counting(-5, 3001, 3, dtype));
    ExpectEager(Counting(7, -8, -7, dtype));
    ExpectEager(Counting(3, 3, 1, dtype));
    ExpectEager(Counting(3, 9, -1, dtype));
  }
}

TEST(Arange, IsExactForTheLargestIntegers) {
  ExpectEager(Counting(INT64_MAX - 5, INT64_MAX, 2, kI64));
  ExpectEager(Counting(0, INT64_MAX, INT64_MAX / 2, kI64));
}

TEST(Arange, RefusesWhatItCannotCount) {
  ExpectRefused({"arange", {{"start", int64_t{3}}, {"step", int64_t{0}}}},
                SJ_ERROR_VALUE, {"step"});
  ExpectRefused({"arange", {{"start", -INT64_MAX}, {"end", INT64_MAX}}},
                SJ_ERROR_SHAPE, {"64 bits"});
}

}  // namespace
}  // namespace shapejit::conformance
