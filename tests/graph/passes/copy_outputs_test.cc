#include "graph/print.h"
#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

using CopyOutputsTest = PassTest;

TEST_F(CopyOutputsTest, CopiesOnlyWhatNoKernelWouldWrite) {
  const ValueId x = Input("f32[n]");
  const ValueId y = Apply("neg", {x});
  EXPECT_EQ(CallsOf(After({Pass::kCopyOutputs}, {y})), "neg");
  EXPECT_EQ(CallsOf(After({Pass::kCopyOutputs}, {x, y, Weights("f32[2]"), y})),
            "neg copy copy copy");
}

TEST_F(CopyOutputsTest, StateKeepsTheOriginal) {
  const ValueId x = Input("f32[n]");
  const ValueId y = Apply("neg", {x});
  Must(program_.AddOutput(y));
  Must(program_.AddOutput(y, x));
  EXPECT_THAT(ToString(After({Pass::kCopyOutputs}, {})),
              testing::EndsWith("output v2\noutput v1 in v0\n"));
}

}  // namespace
}  // namespace sj
