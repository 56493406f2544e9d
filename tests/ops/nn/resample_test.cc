#include <cstdint>
#include <string>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

TEST(Resample, ReadsBetweenElementsAndStopsAtTheEnds) {
  ExpectEager({{"resample",
                {{"input", Array(kF32, {3, 2}, {0, 8, 4, 16, 12, 0})},
                 {"positions", Vector(kF32, {-3, 0.25, 1.5, kInf, kNan})},
                 {"dim", int64_t{0}}}},
               {kF32, {5, 2}, {0, 8, 1, 10, 8, 8, 12, 0, kNan, kNan}}},
              {Layout::kContiguous});
}

TEST(Resample, MakesNoNanOfAnInfinityThatHasNoShare) {
  ExpectEager({{"resample",
                {{"input", Vector(kF32, {1, kInf, -kInf})},
                 {"positions", Vector(kF32, {0, 0.5, 1, 2})}}},
               {kF32, {4}, {1, kInf, kInf, -kInf}}},
              {Layout::kContiguous});
}

TEST(Resample, IsWhatInterpolateDoesInItsLinearModes) {
  const auto doubled = [](int64_t size, bool align_corners) -> Invocation {
    return {"interpolate",
            {{"input", Array(kF32, {1, 1, 2}, {0, 8})},
             {"size", size},
             {"mode", std::string("linear")},
             {"align_corners", align_corners}}};
  };
  ExpectEager({doubled(4, false), {kF32, {1, 1, 4}, {0, 2, 6, 8}}},
              {Layout::kContiguous});
  ExpectEager({doubled(5, true), {kF32, {1, 1, 5}, {0, 2, 4, 6, 8}}},
              {Layout::kContiguous});
}

}  // namespace
}  // namespace shapejit::conformance
