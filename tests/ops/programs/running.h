// For tests of whole programs, on the device under test.

#ifndef SHAPEJIT_TESTS_OPS_PROGRAMS_RUNNING_H_
#define SHAPEJIT_TESTS_OPS_PROGRAMS_RUNNING_H_

#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {

inline Placed OnDevice(const Array& array,
                       Layout layout = Layout::kContiguous) {
  return {TestDevice(), array, layout, kPoisons[0]};
}

// `actual` is contiguous.
inline void ExpectElements(const TensorView& actual, const Array& expected) {
  Array array(actual.dtype(), {actual.shape().begin(), actual.shape().end()});
  TestDevice().Copy(array.data(), actual.data(), array.bytes().size());
  TestDevice().Synchronize();
  EXPECT_EQ(Difference(array, expected), "");
}

inline void ExpectElements(const Placed& actual, const Array& expected) {
  const auto [elements, poison_intact] = actual.Read();
  EXPECT_EQ(Difference(elements, expected), "");
  EXPECT_TRUE(poison_intact);
}

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_PROGRAMS_RUNNING_H_
