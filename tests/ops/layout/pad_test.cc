#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

const Array kMatrix(kI32, {2, 3}, {1, 2, 3, 4, 5, 6});

Invocation Pad(const Shape& pad, const std::string& mode,
               const Array& input = kMatrix) {
  return {
      "pad",
      {{"input", input}, {"pad", pad}, {"mode", mode}, {"value", int64_t{9}}}};
}

TEST(Pad, FillsAndCutsAtOnce) {
  ExpectEager({Pad({-1, 2, 1, 0}, "constant"),
               {kI32, {3, 4}, {9, 9, 9, 9, 2, 3, 9, 9, 5, 6, 9, 9}}});
  ExpectEager({Pad({1, 1}, "constant", {kI32, {2, 0}}), {kI32, {2, 2}, {9}}},
              {Layout::kContiguous});
}

TEST(Pad, RepeatsTheInputAsOftenAsItTakes) {
  const Array row = Vector(kI32, {1, 2, 3});
  const auto expect = [&](const std::string& mode,
                          const std::vector<Number>& values) {
    ExpectEager({Pad({5, 1}, mode, row), Vector(kI32, values)},
                {Layout::kContiguous});
  };
  expect("reflect", {2, 1, 2, 3, 2, 1, 2, 3, 2});
  expect("replicate", {1, 1, 1, 1, 1, 1, 2, 3, 3});
  expect("circular", {2, 3, 1, 2, 3, 1, 2, 3, 1});
}

TEST(Pad, RefusesToCutOrRepeatWhatIsNotThere) {
  ExpectRefused(Pad({-2, -2}, "constant"), SJ_ERROR_SHAPE,
                {"dim 1 (3)", "cut"});
  ExpectRefused(Pad({1, 0}, "reflect", {kI32, {0}}), SJ_ERROR_SHAPE,
                {"an element to pad with"});
}

}  // namespace
}  // namespace shapejit::conformance
