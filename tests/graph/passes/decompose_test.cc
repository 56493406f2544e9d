#include <string>
#include <utility>
#include <vector>

#include "graph/rewriter.h"
#include "ops/core/definition.h"
#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

std::vector<Op> DefineCpuOnly() {
  return {
      {.name = "cpu_only",
       .internal = true,
       .params = {{.name = "input", .kind = Param::Kind::kTensor}},
       .lower = [](const Call&, Lowering&) { return Launcher(); },
       .define =
           [](const Call& call, Definition& definition) {
             return definition.Apply("clamp", {call["input"], 0.0, 6.0});
           },
       .has_kernel = [](const Call&,
                        const Target& target) { return !target.is_gpu(); }}};
}

const OpRegistration kCpuOnly(DefineCpuOnly);

using DecomposeTest = PassTest;

TEST_F(DecomposeTest, AnOperatorWithNoKernelBecomesItsDefinition) {
  const ValueId x = Input("f32[n]");
  EXPECT_EQ(
      CallsOf(After({Pass::kDecompose}, {Apply("clamp", {x}, {{"max", 1.0}})})),
      "minimum");
}

TEST_F(DecomposeTest, TheTargetDecidesAndDefinitionsMayNest) {
  Must(program_.AddOutput(Input("f32[n]")));
  Rewriter rewriter(program_);
  rewriter.ReplaceOutput(0, rewriter.Add("cpu_only", {0}));
  const Program program = Must(std::move(rewriter).Finish());
  EXPECT_EQ(CallsOf(Must(Decompose(program, HostTarget()))), "cpu_only");
  EXPECT_EQ(CallsOf(Must(Decompose(program, Must(ParseTarget("cuda:sm_90"))))),
            "maximum minimum");
}

TEST_F(DecomposeTest, UsersCannotCallAnInternalOperator) {
  SJ_EXPECT_ERROR(
      program_.AddCall("cpu_only", {TensorAt(0)}, {Input("f32[n]")}),
      kValueError, "unknown operator");
}

}  // namespace
}  // namespace sj
