// put_along_axis, and scatter_reduce, which is the same under PyTorch's names.

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/scatter/scatter.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// What an operator calls its parameters.
struct Names {
  const char* input;
  const char* indices;
  const char* values;
  const char* axis;
  bool has_options;  // Whether it has `broadcast` and `unique_indices`.
};

constexpr Names kPutAlongAxis = {"arr", "indices", "values", "axis", true};
constexpr Names kScatterReduce = {"input", "index", "src", "dim", false};

constexpr std::array<std::pair<const char*, Reduce>, 9> kReductions = {{
    {"assign", Reduce::kAssign},
    {"add", Reduce::kSum},
    {"sum", Reduce::kSum},
    {"mul", Reduce::kProduct},
    {"multiply", Reduce::kProduct},
    {"prod", Reduce::kProduct},
    {"mean", Reduce::kMean},
    {"amin", Reduce::kMin},
    {"amax", Reduce::kMax},
}};

absl::StatusOr<Scatter> ScatterOf(const Names& names, const Call& call) {
  Scatter scatter = {
      .input = call.Tensor(names.input),
      .indices = call.Tensor(names.indices),
      .include_self = call.Bool("include_self"),
      .broadcast = names.has_options && call.Bool("broadcast"),
      .unique_indices = names.has_options && call.Bool("unique_indices")};
  const TensorType& input = scatter.input.type;
  SJ_ASSIGN_OR_RETURN(scatter.values,
                      call.TensorOrScalar(names.values, input.dtype));
  scatter.axis = WrapAxis(call.Int(names.axis), std::max(input.rank(), 1));
  for (const auto& [name, reduce] : kReductions) {
    if (call.Choice("reduce") == name) scatter.reduce = reduce;
  }
  return scatter;
}

// Each pair of dims is a rule of its own: one that is unknown excuses no other.
absl::Status CheckCovered(const Names& names, const Scatter& scatter,
                          Inference& inference) {
  const Shape input = AtLeast1d(scatter.input.type);
  const Shape indices = AtLeast1d(scatter.indices.type);
  const Shape values = AtLeast1d(scatter.values.type);
  const auto fits_in = [&](const char* name, const Shape& shape, size_t d) {
    return inference.Require(Le(indices[d], shape[d]), names.indices, " dim ",
                             d, " (", indices[d], ") must not exceed ", name,
                             " dim ", d, " (", shape[d], ")");
  };
  const bool has_values = !scatter.values.is_scalar();
  if (has_values && values.size() != indices.size()) {
    return inference.Refuse(kShapeError, names.values,
                            " must have as many dims as ", names.indices);
  }
  for (size_t d = 0; d < indices.size(); ++d) {
    if (has_values) SJ_RETURN_IF_ERROR(fits_in(names.values, values, d));
    if (std::cmp_not_equal(d, scatter.axis)) {
      SJ_RETURN_IF_ERROR(fits_in(names.input, input, d));
    }
  }
  return absl::OkStatus();
}

// Indices that are empty in a dim put nothing, and so fit anything there.
absl::Status CheckExpands(const Names& names, const Scatter& scatter,
                          Inference& inference) {
  const Shape input = AtLeast1d(scatter.input.type);
  const Shape indices = AtLeast1d(scatter.indices.type);
  const Shape& values = scatter.values.type.shape;
  if (values.size() > input.size()) {
    return inference.Refuse(kShapeError, names.values,
                            " must not have more dims than ", names.input);
  }
  const size_t missing = input.size() - values.size();
  std::vector<Dim> positions = input;
  positions[scatter.axis] = indices[scatter.axis];
  for (size_t d = 0; d < input.size(); ++d) {
    const char* owner =
        std::cmp_equal(d, scatter.axis) ? names.indices : names.input;
    const auto expands = [&](const char* name, size_t own_d, const Dim& size) {
      return inference.Require(
          ExpandsTo(size, positions[d]) | Eq(indices[d], 0), name, " dim ",
          own_d, " (", size, ") must be 1 or equal ", owner, " dim ", d, " (",
          positions[d], ")");
    };
    SJ_RETURN_IF_ERROR(expands(names.indices, d, indices[d]));
    if (d < missing) continue;
    SJ_RETURN_IF_ERROR(expands(names.values, d - missing, values[d - missing]));
  }
  return inference.Require(
      Fits(TensorType{DType::kU8, positions}.NominalBytes()),
      "the number of updates must be less than 2^63");
}

absl::Status Infer(const Names& names, const Call& call, Inference& inference) {
  const TensorType& input = call.Tensor(names.input).type;
  const int rank = std::max(input.rank(), 1);
  SJ_RETURN_IF_ERROR(inference.Axis(names.axis, rank).status());
  SJ_ASSIGN_OR_RETURN(const Scatter scatter, ScatterOf(names, call));
  if (scatter.values.type.dtype != input.dtype) {
    return inference.Refuse(kTypeError, names.values,
                            " must have the dtype of ", names.input);
  }
  if (std::max(scatter.indices.type.rank(), 1) != rank) {
    return inference.Refuse(kShapeError, names.indices,
                            " must have as many dims as ", names.input);
  }
  SJ_RETURN_IF_ERROR(scatter.broadcast
                         ? CheckExpands(names, scatter, inference)
                         : CheckCovered(names, scatter, inference));
  return inference.AddOutput(input);
}

absl::StatusOr<Launcher> Lower(const Names& names, const Call& call,
                               Lowering& lowering) {
  SJ_ASSIGN_OR_RETURN(const Scatter scatter, ScatterOf(names, call));
  return LowerScatter(scatter, lowering);
}

// Fills in what the two operators share.
Op Complete(const Names& names, Op op) {
  op.result = absl::StrCat("The shape and dtype of ", names.input,
                           ". The output may be ", names.input, " itself.");
  op.errors = kScatterErrors;
  op.fault = ScatterFault(names.indices);
  op.infer = std::bind_front(Infer, names);
  op.lower = std::bind_front(Lower, names);
  op.is_indexed = true;
  return op;
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  Param reduce = {
      .name = "reduce",
      .kind = Kind::kChoice,
      .doc =
          "Of several assignments to a cell, the last wins. amin and amax "
          "propagate NaN. An integer mean never wraps, and rounds down."};
  for (const auto& [name, unused] : kReductions)
    reduce.choices.emplace_back(name);
  Param reduce_or_assign = reduce;
  reduce_or_assign.fallback = std::string("assign");
  const Param include_self = {
      .name = "include_self",
      .kind = Kind::kBool,
      .fallback = true,
      .doc = "If false, a cell that is hit forgets its old value."};

  Op put_along_axis = {
      .name = "put_along_axis",
      .summary =
          "For each position p of indices, puts values[p] at p with its "
          "axis coordinate replaced by indices[p].",
      .params = {{.name = "arr", .kind = Kind::kTensor},
                 {.name = "indices",
                  .kind = Kind::kTensor,
                  .dtypes = kIndexDTypes,
                  .doc = "Has the rank of arr. -size..-1 counts from the end."},
                 {.name = "values",
                  .kind = Kind::kTensorOrScalar,
                  .doc = "A tensor has the dtype of arr."},
                 {.name = "axis", .kind = Kind::kInt},
                 reduce_or_assign,
                 include_self,
                 {.name = "broadcast",
                  .kind = Kind::kBool,
                  .fallback = true,
                  .doc = "If true, indices and values expand to the shape of "
                         "arr off the axis. If false, indices must not exceed "
                         "values in any dim, nor arr in any dim but the axis."},
                 {.name = "unique_indices",
                  .kind = Kind::kBool,
                  .fallback = false,
                  .keyword_only = true,
                  .doc = "A promise that no cell is assigned twice."}},
      .example = {{"i32:[[1,2,3],[4,5,6]]", "i64:[[0],[2]]", "9", "axis=1"},
                  "i32:[[9,2,3],[4,5,9]]"}};
  Op scatter_reduce = {
      .name = "scatter_reduce",
      .summary =
          "For each position p of index, reduces src[p] into p with its "
          "dim coordinate replaced by index[p].",
      .params = {{.name = "input", .kind = Kind::kTensor},
                 {.name = "dim", .kind = Kind::kInt},
                 {.name = "index",
                  .kind = Kind::kTensor,
                  .dtypes = kIndexDTypes,
                  .doc = "Has the rank of input. It must not exceed src in any "
                         "dim, nor input in any but dim. -size..-1 counts from "
                         "the end. A stride of 0 over the last dims is fast."},
                 {.name = "src",
                  .kind = Kind::kTensorOrScalar,
                  .doc = "A tensor has the dtype of input."},
                 reduce,
                 include_self},
      .example = {{"f32:[0,0,0]", "i64:[0,2,2,0]", "f32:[1,2,3,4]", "dim=0",
                   "reduce=sum"},
                  "f32:[5,0,5]"}};
  return {Complete(kPutAlongAxis, std::move(put_along_axis)),
          Complete(kScatterReduce, std::move(scatter_reduce))};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
