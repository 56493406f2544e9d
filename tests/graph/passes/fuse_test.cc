// Which nodes share a kernel. That the results are the same is tested on every
// device, in tests/ops/engines.

#include <string>
#include <utility>
#include <vector>

#include "plan/blueprint.h"
#include "tests/plan/fixture.h"

namespace sj {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

class FuseTest : public RuntimeTest {
 protected:
  // The steps that launch kernels, without their tensors, as in "matmul ->
  // add".
  std::vector<std::string> KernelsOf(absl::Span<const ValueId> outputs,
                                     std::vector<bool> strided = {}) {
    Program whole = program_;
    for (const ValueId output : outputs) Must(whole.AddOutput(output));
    BlueprintOptions options = {.lowering = {device_.info().target}};
    options.strided = std::move(strided);
    const Blueprint blueprint = Must(Blueprint::Draw(whole, options));
    std::vector<std::string> kernels;
    for (const Schedule::Step& step : blueprint.schedule.steps) {
      const std::string& text = step.description;
      if (step.view) continue;
      kernels.push_back(text.substr(0, text.find('(')) +
                        text.substr(text.rfind(')') + 1));
    }
    return kernels;
  }

  ValueId SumOf(int count, ValueId first, absl::string_view type) {
    while (--count > 0) first = Apply("add", {first, Input(type)});
    return first;
  }

  ValueId Shaped(absl::string_view op, ValueId x, const std::string& shape) {
    return Apply(op, {x}, {{"shape", shape}});
  }

  ValueId Biased() {
    return Apply("add", {Input("f32[n,8]"), Input("f32[8]")});
  }

  // As [b,2,s,4], scaled.
  ValueId Heads() {
    const ValueId product =
        Apply("matmul", {Input("f32[b,s,8]"), Input("f32[8,8]")});
    const ValueId heads =
        Shaped("reshape", Apply("add", {product, Input("f32[8]")}), "b,s,2,4");
    return Apply("mul",
                 {Apply("transpose", {heads}, {{"dims", Ids{0, 2, 1, 3}}}),
                  Input("f32[2,1,4]")});
  }
};

TEST_F(FuseTest, AChainThatReadsAValueTwiceIsOneKernel) {
  const ValueId x = Biased();
  EXPECT_THAT(KernelsOf({Apply("mul", {x, Apply("tanh", {x})})}),
              ElementsAre("add -> tanh, mul"));
}

TEST_F(FuseTest, ChainsJoinTheProductOrTheRowsNextToThem) {
  const ValueId x = Input("f32[n,8]");
  const ValueId product = Apply("matmul", {x, Input("f32[8,8]")});
  const ValueId hidden = Apply("gelu", {Apply("add", {product, x})});
  const ValueId sum =
      Apply("add", {Apply("matmul", {hidden, Input("f32[8,8]")}), x});
  EXPECT_THAT(
      KernelsOf({Apply("neg", {Apply("layer_norm", {sum})})}),
      ElementsAre("matmul -> add, gelu", "matmul", "add -> layer_norm -> neg"));
}

TEST_F(FuseTest, NeedsAProofThatNothingIsComputedTwice) {
  const ValueId same = Apply("exp", {Input("f32[n]")});
  const ValueId maybe_one = Apply("tanh", {Input("f32[m]")});
  const ValueId sum = Apply("add", {same, Input("f32[n]")});
  EXPECT_THAT(KernelsOf({Apply("mul", {sum, maybe_one})}),
              ElementsAre("tanh", "exp -> add", "mul"));
}

TEST_F(FuseTest, ChainsAndBothEndsOfAKernelReadManyTensors) {
  const char* const type = "f32[n,8]";
  const ValueId x = Input(type);
  const ValueId product = Apply("matmul", {x, Input("f32[8,8]")});
  EXPECT_THAT(KernelsOf({SumOf(33, x, type)}), SizeIs(1));
  EXPECT_THAT(KernelsOf({SumOf(33, product, type)}), SizeIs(1));
  EXPECT_THAT(KernelsOf({Apply("softmax", {SumOf(20, x, type)})}), SizeIs(1));
  EXPECT_THAT(KernelsOf({SumOf(20, Apply("softmax", {x}), type)}), SizeIs(1));
}

TEST_F(FuseTest, AKernelEndsAtItsLimitsOfOperatorsAndArguments) {
  const char* const type = "f32[n,8]";
  const ValueId x = Input(type);
  EXPECT_THAT(KernelsOf({SumOf(34, x, type)}), SizeIs(2));
  EXPECT_THAT(KernelsOf({Apply("softmax", {SumOf(23, x, type)})}), SizeIs(2));
  EXPECT_THAT(KernelsOf({SumOf(23, Apply("softmax", {x}), type)}), SizeIs(2));
  ValueId chosen = x;
  for (int i = 0; i < 20; ++i) {
    chosen = Apply("where", {Input("bool[n,8]"), chosen, Input(type)});
  }
  EXPECT_THAT(KernelsOf({chosen}), SizeIs(2));
}

TEST_F(FuseTest, AChainGoesThroughEachKindOfView) {
  const auto scaled = [&](ValueId view) {
    return KernelsOf(
        {Apply("mul", {view, Input(program_.type(view).ToString())})});
  };
  const auto one_kernel = ElementsAre("add -> mul");
  EXPECT_THAT(scaled(Apply("transpose", {Biased()})), one_kernel);
  EXPECT_THAT(scaled(Shaped("reshape", Biased(), "n,2,4")), one_kernel);
  EXPECT_THAT(scaled(Shaped("expand", Biased(), "3,n,8")), one_kernel);
  EXPECT_THAT(scaled(Apply("slice", {Biased()},
                           {{"dim", int64_t{1}}, {"step", int64_t{-2}}})),
              one_kernel);
  EXPECT_THAT(
      scaled(Apply("transpose", {Shaped("reshape", Biased(), "n,2,4")})),
      one_kernel);
}

TEST_F(FuseTest, AChainGoesThroughAViewIntoAPrologueOrAnOutput) {
  const ValueId turned = Apply("transpose", {Biased()});
  EXPECT_THAT(KernelsOf({Apply("softmax", {Apply("relu", {turned})})}),
              ElementsAre("add, relu -> softmax"));
  EXPECT_THAT(KernelsOf({turned}), ElementsAre("add"));
  const ValueId flat = Shaped("reshape", turned, "-1");
  EXPECT_THAT(KernelsOf({flat}), ElementsAre("add -> reshape"));
  EXPECT_THAT(KernelsOf({Apply("sum", {flat})}), ElementsAre("add", "sum"));
}

TEST_F(FuseTest, WhereABiasCannotFollowAReshapeTheRestOfTheChainMovesUp) {
  const ValueId flat = Shaped("reshape", Biased(), "-1");
  const ValueId scaled = Apply("mul", {flat, Input("f32[8*n]")});
  EXPECT_THAT(KernelsOf({scaled}), ElementsAre("add, mul -> reshape"));
  EXPECT_THAT(KernelsOf({Apply("softmax", {scaled})}),
              ElementsAre("add -> mul", "softmax"));
}

TEST_F(FuseTest, AViewIsNotMovedToWhereItWouldCopy) {
  const ValueId sum = Apply("add", {Input("f32[n,8]"), Input("f32[n,8]")});
  const ValueId total =
      Apply("sum", {Apply("relu", {Shaped("reshape", sum, "-1")})});
  EXPECT_THAT(KernelsOf({total}), ElementsAre("add, relu -> sum"));
  EXPECT_THAT(KernelsOf({total}, /*strided=*/{true, true}),
              ElementsAre("add -> relu", "sum"));
}

TEST_F(FuseTest, AViewIsNotMovedWhereThatAddsWork) {
  const ValueId costly = Apply("exp", {Input("f32[n,8]")});
  EXPECT_THAT(KernelsOf({Apply("neg", {Shaped("expand", costly, "3,n,8")})}),
              ElementsAre("exp", "neg"));
  const ValueId wide = SumOf(4, Input("f32[n,8]"), "f32[n,8]");
  EXPECT_THAT(KernelsOf({Apply("neg", {Apply("transpose", {wide})})}),
              ElementsAre("add -> add, add", "neg"));
  const ValueId square = Apply("neg", {Input("f32[n,n]")});
  EXPECT_THAT(KernelsOf({Apply("add", {square, Apply("transpose", {square})})}),
              ElementsAre("neg", "add"));
}

TEST_F(FuseTest, NoViewHidesADivisorFromItsCheck) {
  const ValueId rest = Apply("fmod", {Input("i32[n]"), Input("i32[n]")});
  const ValueId tail =
      Apply("slice", {rest}, {{"dim", int64_t{0}}, {"start", int64_t{1}}});
  EXPECT_THAT(KernelsOf({Apply("neg", {tail})}), ElementsAre("fmod", "neg"));
  EXPECT_THAT(KernelsOf({rest, Apply("neg", {rest})}),
              ElementsAre("fmod", "neg"));
}

TEST_F(FuseTest, AChainMovesUpThroughViewsIntoAnEpilogue) {
  const ValueId heads = Heads();
  EXPECT_THAT(KernelsOf({Apply("matmul", {heads, Input("f32[b,2,4,s]")})}),
              ElementsAre("matmul -> add, mul", "matmul"));
}

TEST_F(FuseTest, AChainStaysBelowViewsIfItsReaderNeedsItContiguous) {
  const ValueId heads = Heads();
  const ValueId rows = Shaped("reshape", heads, "-1,4");
  EXPECT_THAT(KernelsOf({heads}), ElementsAre("matmul -> add", "mul"));
  EXPECT_THAT(KernelsOf({Apply("matmul", {rows, Input("f32[4,4]")})}),
              ElementsAre("matmul -> add", "mul", "matmul"));
}

TEST_F(FuseTest, OneKernelStoresEachResultThatOthersNeed) {
  const ValueId sum = Biased();
  const ValueId active = Apply("gelu", {sum});
  EXPECT_THAT(KernelsOf({sum, active}), ElementsAre("add -> gelu"));
  EXPECT_THAT(KernelsOf({active, Apply("tanh", {sum})}),
              ElementsAre("add -> gelu, tanh"));
  EXPECT_THAT(KernelsOf({active, Apply("matmul", {sum, Input("f32[8,8]")})}),
              ElementsAre("add -> gelu", "matmul"));
}

TEST_F(FuseTest, AStoredResultDoesNotWaitPastItsFirstReader) {
  const ValueId sum = Biased();
  const ValueId product = Apply("matmul", {sum, Input("f32[8,8]")});
  EXPECT_THAT(KernelsOf({product, Apply("gelu", {sum})}),
              ElementsAre("add", "matmul", "gelu"));
}

TEST_F(FuseTest, AStoredResultStaysInItsEpilogue) {
  const ValueId x = Input("f32[n,8]");
  const ValueId sum =
      Apply("add", {Apply("matmul", {x, Input("f32[8,8]")}), x});
  EXPECT_THAT(KernelsOf({sum, Apply("gelu", {sum})}),
              ElementsAre("matmul -> add", "gelu"));
}

}  // namespace
}  // namespace sj
