#include <cmath>
#include <cstdint>
#include <string>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// Windows of 3 by 2, two apart, with one row of padding above and one column to
// the right.
Case Pool(const std::string& op, const Array& input,
          bool counts_padding = false) {
  const int64_t height = input.shape()[2];
  const int64_t width = input.shape()[3];
  const Shape shape = {input.shape()[0], input.shape()[1], (height - 2) / 2 + 1,
                       (width - 1) / 2 + 1};
  Array result(input.dtype(), shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    Number largest = -kInf;
    Number sum = 0;
    int count = 0;
    for (int tap = 0; tap < 6; ++tap) {
      const int64_t y = i / shape[3] % shape[2] * 2 - 1 + tap / 2;
      const int64_t x = i % shape[3] * 2 + tap % 2;
      if (y < 0 || x == width) continue;
      const Number element =
          input[(i / shape[3] / shape[2] * height + y) * width + x];
      if (std::isnan(element) || element > largest) largest = element;
      sum += element;
      ++count;
    }
    result.Set(i,
               op == "max_pool" ? largest : sum / (counts_padding ? 6 : count));
  }
  Case test = {{op,
                {{"input", input},
                 {"kernel_size", Shape{3, 2}},
                 {"stride", int64_t{2}},
                 {"padding", Shape{1, 0, 0, 1}}}},
               result,
               {.either_zero = true}};
  if (op == "avg_pool")
    test.call.arguments.emplace_back("count_include_pad", counts_padding);
  return test;
}

TEST(Pool, TakesTheLargestOfAnyNumbers) {
  for (const DType dtype : Sweep({kF32, kI8, kF16})) {
    ExpectEager(Pool("max_pool", Random(1).Anything(dtype, {2, 39, 4, 5})));
  }
}

TEST(Pool, AveragesWithOrWithoutPadding) {
  for (const bool counts_padding : {false, true}) {
    ExpectEager(
        Pool("avg_pool", Random(2).Integers(kF32, {1, 23, 5, 7}, -99, 99),
             counts_padding),
        {Layout::kContiguous});
  }
}

TEST(Pool, KeepsALastWindowOnlyIfItStartsInside) {
  const auto pool = [](int64_t padding) -> Invocation {
    return {"max_pool",
            {{"input", Array(kF32, {1, 1, 5}, {1, 5, 2, 4, 3})},
             {"kernel_size", int64_t{2}},
             {"padding", padding},
             {"ceil_mode", true}}};
  };
  ExpectEager({pool(0), Array(kF32, {1, 1, 3}, {5, 4, 3})},
              {Layout::kContiguous});
  ExpectEager({pool(1), Array(kF32, {1, 1, 3}, {1, 5, 4})},
              {Layout::kContiguous});
}

}  // namespace
}  // namespace shapejit::conformance
