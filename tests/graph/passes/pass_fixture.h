#ifndef SHAPEJIT_TESTS_GRAPH_PASSES_PASS_FIXTURE_H_
#define SHAPEJIT_TESTS_GRAPH_PASSES_PASS_FIXTURE_H_

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/passes/passes.h"
#include "tests/plan/fixture.h"

namespace sj {

// For what a pass makes of a program. Its constants have no data.
class PassTest : public RuntimeTest {
 protected:
  ValueId Weights(absl::string_view type) {
    SymbolTable none;
    return Must(
        program_.AddConstant(Must(ParseTensorType(type, none)), nullptr));
  }

  ValueId With(absl::string_view op, ValueId x, double other) {
    return Apply(op, {x}, {{"other", other}});
  }

  ValueId Cast(ValueId x, const std::string& dtype) {
    return Apply("cast", {x}, {{"dtype", dtype}});
  }

  ValueId Slice(ValueId x, int64_t start, int64_t end) {
    return Apply("slice", {x},
                 {{"dim", int64_t{0}}, {"start", start}, {"end", end}});
  }

  ValueId SideBySide(absl::Span<const ValueId> tensors) {
    const TensorList all = {0, static_cast<int>(tensors.size())};
    return Must(program_.AddCall("concat", {{"", all}, {"dim", int64_t{-1}}},
                                 tensors))
        .front();
  }

  ValueId Columns(ValueId x, int64_t start, int64_t end) {
    return Apply("slice", {x},
                 {{"dim", int64_t{-1}}, {"start", start}, {"end", end}});
  }

  Program After(PassSet passes, absl::Span<const ValueId> outputs) {
    Program whole = program_;
    for (const ValueId output : outputs) Must(whole.AddOutput(output));
    return Must(RunPasses(whole, passes, device_.info().target));
  }

  // The operators, as in "add relu".
  static std::string CallsOf(const Program& program) {
    return absl::StrJoin(
        program.nodes(), " ",
        [](std::string* out, const Node& node) { *out += node.op().name; });
  }
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_GRAPH_PASSES_PASS_FIXTURE_H_
