#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/attention/heads.h"
#include "shape/broadcast.h"
#include "templates/common/rotary_args.h"

namespace sj {
namespace {

bool HasPositionOfEachToken(const Call& call) {
  const Operand* const positions = call.FindTensor("positions");
  return positions != nullptr && positions->type.rank() >= 2;
}

// For a shape that is [S] or [B or 1, S].
absl::Status RequireOnePerToken(Inference& inference, absl::string_view name,
                                absl::Span<const Dim> shape,
                                const Shape& input) {
  if (shape.size() == 2) {
    SJ_RETURN_IF_ERROR(inference.Require(
        ExpandsTo(shape[0], input[kSequenceDim]), name, " dim 0 (", shape[0],
        ") must be 1 or the number of sequences (", input[kSequenceDim], ")"));
  }
  return inference.Require(
      Eq(shape.back(), input[kTokenDim]), name, " dim ", shape.size() - 1, " (",
      shape.back(), ") must be the number of tokens (", input[kTokenDim], ")");
}

absl::Status RequirePositions(const Call& call, Inference& inference) {
  const Shape& input = call.Tensor("input").type.shape;
  const absl::Span<const Dim> table = call.Tensor("cos").type.shape;
  if (!call.Has("positions")) {
    if (table.size() != 2 && table.size() != 3) {
      return inference.Refuse(
          kShapeError, "without positions, cos must be [S,R] or [B,S,R]");
    }
    return RequireOnePerToken(inference, "cos", table.first(table.size() - 1),
                              input);
  }
  if (table.size() != 2) {
    return inference.Refuse(kShapeError, "with positions, cos must be [P,R]");
  }
  if (!HasPositionOfEachToken(call)) {
    return RequireOnePerSequence(call, inference, "positions",
                                 input[kSequenceDim]);
  }
  const Shape& positions = call.Tensor("positions").type.shape;
  if (positions.size() > 2) {
    return inference.Refuse(kShapeError, "positions must have at most 2 dims");
  }
  return RequireOnePerToken(inference, "positions", positions, input);
}

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(RequireHeads(call, inference, "input", "[B,H,S,D]"));
  const TensorType& input = call.Tensor("input").type;
  const TensorType& cos = call.Tensor("cos").type;
  const TensorType& sin = call.Tensor("sin").type;
  if (sin.dtype != cos.dtype) {
    return inference.Refuse(kTypeError, "sin must have the dtype of cos");
  }
  if (sin.rank() != cos.rank()) {
    return inference.Refuse(kShapeError, "sin must have as many dims as cos");
  }
  SJ_RETURN_IF_ERROR(RequirePositions(call, inference));
  for (int dim = 0; dim < cos.rank(); ++dim) {
    SJ_RETURN_IF_ERROR(RequireSameDim(call, inference, dim, "sin", "cos"));
  }
  SJ_RETURN_IF_ERROR(inference.Require(
      Le(2 * cos.shape.back(), input.shape.back()), "the last dim of cos (",
      cos.shape.back(), ") must be at most half that of input (",
      input.shape.back(), ")"));
  return inference.AddOutput(input);
}

absl::Status CheckInTables(Launch& launch, const kernel::RotaryArgs& args) {
  for (int64_t sequence = 0; sequence < args.sequences; ++sequence) {
    for (int64_t token = 0; token < args.tokens; ++token) {
      const int64_t position = args.PositionOf(sequence, token);
      if (args.IsInTables(position)) continue;
      return FaultError(launch, position, args.table_rows);
    }
  }
  return absl::OkStatus();
}

class Rotary {
 public:
  Rotary(const Call& call, Lowering& lowering)
      : input_(call.Tensor("input")),
        cos_(call.Tensor("cos")),
        sin_(call.Tensor("sin")),
        positions_(PositionsOperand(call, "positions")),
        output_(lowering.output()),
        counts_on_(!HasPositionOfEachToken(call)),
        kernels_(lowering.AddKernels(
            KernelSpec(lowering.Template("rotary.h"), {"Rotary"})
                .SetType("Input", input_.type.dtype)
                .SetType("Table", cos_.type.dtype)
                .SetBool("kInterleaved", call.Bool("interleaved"))
                .SetFact("HeadSize", lowering.FactOf(input_.type.shape.back()))
                .SetFact("Pairs", lowering.FactOf(cos_.type.shape.back())))) {
    lowering.AllowInPlace(input_);
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = launch[output_];
    if (output.count == 0) return absl::OkStatus();
    const TensorView& cos = launch[cos_];
    const kernel::RotaryArgs args = {
        .input = HeadsOf(launch[input_]),
        .cos = HeadsOf(cos),
        .sin = HeadsOf(launch[sin_]),
        .output = HeadsOf(output),
        .positions = PositionsOf(launch, positions_),
        .sequences = output.sizes[kSequenceDim],
        .heads = output.sizes[kHeadDim],
        .tokens = output.sizes[kTokenDim],
        .head_size = output.sizes[kElementDim],
        .pairs = cos.sizes[cos.rank - 1],
        .table_rows = cos.sizes[cos.rank - 2],
        .counts_on = counts_on_,
        .fault = launch.fault_sink()};
    if (launch.device().target.is_gpu()) {
      return launch.Run(kernels_[0], launch.GridFor(output.count / 2), args);
    }
    SJ_RETURN_IF_ERROR(CheckInTables(launch, args));
    // Each element is read and written.
    const int64_t bytes_per_token =
        2 * args.heads * args.head_size * SizeOf(output.dtype);
    return launch.Run(
        kernels_[0],
        {launch.TasksFor(args.sequences * args.tokens, bytes_per_token)}, args);
  }

 private:
  Operand input_;
  Operand cos_;
  Operand sin_;
  Operand positions_;
  Operand output_;
  bool counts_on_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "rotary_embedding",
      .summary =
          "Rotates R pairs of elements of each head by angles that "
          "depend on the token: (x, y) becomes (x * cos - y * sin, "
          "y * cos + x * sin). The elements after the first 2R are kept.",
      .params = {{.name = "input",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes,
                  .doc = "[B,H,S,D]: B sequences, H heads and S tokens."},
                 {.name = "cos",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes,
                  .doc = "With positions, a table [P,R]. Without, it is [S,R] "
                         "or [B or 1,S,R]."},
                 {.name = "sin",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes,
                  .doc = "Has the shape and dtype of cos."},
                 {.name = "positions",
                  .kind = Kind::kTensorOrScalar,
                  .dtypes = kIndexDTypes,
                  .fallback = None(),
                  .doc = "Each token's row of the tables, as [B or 1,S]. Or "
                         "else that of the first token, for all sequences or "
                         "as [B] for each, from which the others count on."},
                 {.name = "interleaved",
                  .kind = Kind::kBool,
                  .fallback = false,
                  .keyword_only = true,
                  .doc = "Pair i is elements 2i and 2i+1, and not i and R+i."}},
      .result = "The shape and dtype of input. It is computed in f32 or wider, "
                "and then rounded.",
      .errors = "A position outside 0..P-1 is an index error, unless the "
                "result is empty.",
      .example = {{"f32:[[[[1,2],[3,4]]]]", "f32:[[1],[0]]", "f32:[[0],[1]]"},
                  "f32:[[[[1,2],[-4,3]]]]"},
      .fault = {kIndexError,
                "position $0 is outside the $1 rows of cos and sin"},
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return Rotary(call, lowering); },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
