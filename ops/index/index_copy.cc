#include <algorithm>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/scatter/scatter.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  const TensorType& type = call.Tensor("input").type;
  const Shape input = AtLeast1d(type);
  const Shape index = AtLeast1d(call.Tensor("index").type);
  const Shape source = AtLeast1d(call.Tensor("source").type);
  SJ_ASSIGN_OR_RETURN(const int dim,
                      inference.Axis("dim", static_cast<int>(input.size())));
  if (call.Tensor("source").type.dtype != type.dtype) {
    return inference.Refuse(kTypeError, "source must have the dtype of input");
  }
  if (index.size() > 1)
    return inference.Refuse(kShapeError, "index must have at most 1 dim");
  if (source.size() != input.size()) {
    return inference.Refuse(kShapeError,
                            "source must have as many dims as input");
  }
  for (int d = 0; d < std::ssize(input); ++d) {
    const Dim& wanted = d == dim ? index[0] : input[d];
    SJ_RETURN_IF_ERROR(inference.Require(
        Eq(source[d], wanted), "source dim ", d, " (", source[d],
        ") must equal ", d == dim ? "the length of index" : "that of input",
        " (", wanted, ")"));
  }
  return inference.AddOutput(type);
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  const Operand& input = call.Tensor("input");
  return LowerScatter(
      {.input = input,
       .indices = call.Tensor("index"),
       .values = call.Tensor("source"),
       .axis = WrapAxis(call.Int("dim"), std::max(input.type.rank(), 1)),
       .broadcast = true,
       .unique_indices = call.Bool("unique_indices"),
       .indices_are_list = true},
      lowering);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "index_copy",
      .summary = "Replaces slice index[i] of input along dim by slice i of "
                 "source. Where an "
                 "index repeats, the last slice wins whole.",
      .params = {{.name = "input", .kind = Kind::kTensor},
                 {.name = "dim", .kind = Kind::kInt},
                 {.name = "index",
                  .kind = Kind::kTensor,
                  .dtypes = kIndexDTypes,
                  .doc = "0-d or 1-D. -size..-1 counts from the end."},
                 {.name = "source",
                  .kind = Kind::kTensor,
                  .doc = "Has the dtype and shape of input, but the length of "
                         "index along dim."},
                 {.name = "unique_indices",
                  .kind = Kind::kBool,
                  .fallback = false,
                  .keyword_only = true,
                  .doc = "A promise that no slice is named twice."}},
      .result = "The shape and dtype of input. If the output is input itself, "
                "only the "
                "slices named are touched.",
      .errors = kScatterErrors,
      .example = {{"i32:[[1,2],[3,4],[5,6]]", "i64:[2]", "i32:[[8,9]]",
                   "dim=0"},
                  "i32:[[1,2],[3,4],[8,9]]"},
      .fault = ScatterFault("index"),
      .infer = Infer,
      .lower = Lower,
      .is_indexed = true,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
