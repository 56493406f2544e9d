#include <cmath>
#include <numbers>
#include <string>

#include "graph/print.h"
#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class RecognizeTest : public PassTest {
 protected:
  Program Recognized(ValueId output) {
    return After({Pass::kRecognize}, {output});
  }

  ValueId RowMean(ValueId x, int64_t dim = -1) {
    return Apply("mean", {x}, {{"dim", dim}, {"keepdim", true}});
  }

  ValueId Normalized(ValueId d, double exponent = 2, int64_t dim = -1) {
    const ValueId variance = RowMean(With("pow", d, exponent), dim);
    return Apply("div", {d, Apply("sqrt", {With("add", variance, 0.25)})});
  }

  ValueId Gelu(ValueId x, double root) {
    const ValueId gate = With("add", Apply("erf", {With("div", x, root)}), 1);
    return With("mul", Apply("mul", {x, gate}), 0.5);
  }

  const ValueId x_ = Input("f32[n,8]");
};

TEST_F(RecognizeTest, FindsALayerNormWithItsWeightAndBias) {
  const ValueId weight = Weights("f32[8]");
  const ValueId bias = Weights("f32[8]");
  const ValueId norm = Normalized(Apply("sub", {x_, RowMean(x_)}));
  const Program program =
      Recognized(Apply("add", {bias, Apply("mul", {norm, weight})}));
  EXPECT_EQ(CallsOf(program), "layer_norm");
  EXPECT_THAT(ToString(program),
              HasSubstr("layer_norm(v0, v1, v2, eps=0.25, dim=1)"));
}

TEST_F(RecognizeTest, FindsAnRmsNormInEachSpelling) {
  const ValueId radicand = With("add", RowMean(Apply("mul", {x_, x_})), 1e-6);
  const ValueId root = Apply("sqrt", {radicand});
  for (const ValueId factor :
       {Apply("rsqrt", {radicand}), With("pow", radicand, -0.5),
        Apply("div", {root}, {{"input", 1.0}})}) {
    EXPECT_EQ(CallsOf(Recognized(Apply("mul", {factor, x_}))), "rms_norm");
  }
}

TEST_F(RecognizeTest, LeavesWhatOnlyResemblesANorm) {
  EXPECT_EQ(CallsOf(Recognized(Normalized(x_, 4))), "pow mean add sqrt div");
  EXPECT_EQ(CallsOf(Recognized(Normalized(x_, 2, 0))), "pow mean add sqrt div");
  EXPECT_EQ(CallsOf(Recognized(Normalized(Apply("sub", {x_, RowMean(x_, 0)})))),
            "mean sub rms_norm");
  EXPECT_EQ(
      CallsOf(Recognized(Apply("mul", {Normalized(x_), Input("f32[n,1]")}))),
      "rms_norm mul");
}

TEST_F(RecognizeTest, FindsActivations) {
  EXPECT_EQ(CallsOf(Recognized(Gelu(x_, 1.4142135381698608))), "gelu");
  EXPECT_EQ(CallsOf(Recognized(Apply("mul", {Apply("sigmoid", {x_}), x_}))),
            "silu");
  const ValueId cubic =
      Apply("add", {x_, With("mul", With("pow", x_, 3), 0.044715)});
  const ValueId curve =
      Apply("tanh", {With("mul", cubic, std::sqrt(2 / std::numbers::pi))});
  EXPECT_THAT(ToString(Recognized(
                  Apply("mul", {With("mul", x_, 0.5), With("add", curve, 1)}))),
              HasSubstr("gelu(v0, approximate=\"tanh\")"));
}

TEST_F(RecognizeTest, NeedsConstantsAsExactAsTheDType) {
  const std::string spelt = "div erf add mul mul";
  EXPECT_EQ(CallsOf(Recognized(Gelu(x_, 1.414))), spelt);
  const ValueId wide = Input("f64[n]");
  EXPECT_EQ(CallsOf(Recognized(Gelu(wide, 1.4142135381698608))), spelt);
  EXPECT_EQ(CallsOf(Recognized(Gelu(wide, std::numbers::sqrt2))), "gelu");
}

TEST_F(RecognizeTest, ReadsCodesInPlaceOfDequantizedWeights) {
  const ValueId weights =
      Apply("dequantize", {Weights("u8[8,16]"), Weights("f32[8,1]")},
            {{"width", int64_t{8}}});
  EXPECT_EQ(CallsOf(Recognized(Apply("matmul", {x_, weights}))),
            "dequantize matmul");
  EXPECT_EQ(
      CallsOf(Recognized(Apply("matmul", {x_, Apply("transpose", {weights})}))),
      "quantized_matmul");
  EXPECT_EQ(CallsOf(Recognized(Apply("gather", {weights, Input("i32[n]")}))),
            "quantized_gather");
}

TEST_F(RecognizeTest, IsNoPartOfAnExactPlan) {
  EXPECT_EQ(CallsOf(After(kExactPasses, {Normalized(x_)})),
            "pow mean add sqrt div");
}

}  // namespace
}  // namespace sj
