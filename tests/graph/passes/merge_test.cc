#include <string>

#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class MergeTest : public PassTest {
 protected:
  std::string Merged(ValueId output) {
    return CallsOf(After({Pass::kMerge, Pass::kHoist}, {output}));
  }

  ValueId Linear(ValueId weights, absl::string_view bias) {
    return Apply("add", {Apply("matmul", {x_, weights}), Weights(bias)});
  }

  ValueId Scores(ValueId q, ValueId k) {
    return Apply("matmul", {q, Apply("transpose", {k})});
  }

  const ValueId x_ = Input("f32[n,64]");
};

TEST_F(MergeTest, MakesOneProductOfQKAndV) {
  const ValueId q = Linear(Weights("f32[64,32]"), "f32[32]");
  const ValueId k = Linear(Weights("f32[64,32]"), "f32[32]");
  const ValueId v = Linear(Weights("f32[64,48]"), "f32[48]");
  EXPECT_EQ(Merged(Apply("matmul", {Scores(q, k), v})),
            "matmul add slice slice slice transpose matmul matmul");
}

TEST_F(MergeTest, TakesTransposedWeights) {
  const auto project = [&] {
    return Apply("matmul", {x_, Apply("transpose", {Weights("f16[32,64]")})});
  };
  const ValueId q = project();
  EXPECT_EQ(Merged(Scores(q, project())),
            "transpose matmul slice slice transpose matmul");
}

TEST_F(MergeTest, TakesQuantizedProductsThatHaveNoEpilogue) {
  const auto project = [&] {
    const ValueId codes = Apply("reshape", {Weights("u8[32,2,16]")},
                                {{"shape", std::string("32,32")}});
    return Apply("quantized_matmul", {x_, codes, Weights("f16[32,2]")});
  };
  const ValueId q = project();
  const ValueId k = project();
  EXPECT_EQ(Merged(Scores(q, k)),
            "quantized_matmul slice slice transpose matmul");
  EXPECT_EQ(Merged(Apply("mul", {q, k})),
            "quantized_matmul quantized_matmul mul");
}

TEST_F(MergeTest, LeavesWeightsThatOthersRead) {
  const ValueId shared = Weights("f32[64,64]");
  const ValueId q = Apply("matmul", {x_, shared});
  const ValueId k = Apply("matmul", {x_, Weights("f32[64,64]")});
  EXPECT_EQ(Merged(Scores(Apply("matmul", {q, shared}), k)),
            "matmul matmul matmul transpose matmul");
}

TEST_F(MergeTest, LeavesLargeWeights) {
  const ValueId gate = Apply("matmul", {x_, Weights("f32[64,4097]")});
  const ValueId up = Apply("matmul", {x_, Weights("f32[64,4097]")});
  EXPECT_EQ(Merged(Apply("mul", {gate, up})), "matmul matmul mul");
}

TEST_F(MergeTest, LeavesProductsThatAreOutputs) {
  const ValueId q = Apply("matmul", {x_, Weights("f32[64,32]")});
  const ValueId k = Apply("matmul", {x_, Weights("f32[64,32]")});
  EXPECT_EQ(CallsOf(After({Pass::kMerge}, {q, k})), "matmul matmul");
}

}  // namespace
}  // namespace sj
