#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/dense.h"
#include "ops/engines/largest.h"
#include "templates/common/one_hot_args.h"

namespace sj {
namespace {

DType ResultDType(const Call& call) {
  if (const std::optional<DType> named = call.DTypeNamedBy("dtype")) {
    return *named;
  }
  std::optional<DType> promoted;
  for (const char* name : {"on_value", "off_value"}) {
    const Operand* value = call.FindTensor(name);
    if (value == nullptr) continue;
    // A size counts as a scalar does, but a fraction must not be cut to i64.
    if (value->type.weak && !kFloatDTypes.Contains(value->type.dtype)) continue;
    promoted = Promote(promoted.value_or(DType::kBool),
                       value->type.weak ? DType::kF32 : value->type.dtype);
  }
  return promoted.value_or(DType::kI64);
}

bool IsMeasured(const Call& call) {
  return call.Size("num_classes").constant() == -1;
}

absl::Status Infer(const Call& call, Inference& inference) {
  const Dim classes = call.Size("num_classes");
  if (classes.constant().value_or(0) < -1) {
    return inference.Refuse(kValueError, "num_classes (", classes,
                            ") must be -1 or more");
  }
  if (!IsMeasured(call)) {
    SJ_RETURN_IF_ERROR(inference.Require(Le(0, classes), "num_classes (",
                                         classes, ") must not be negative"));
  }
  TensorType result = {ResultDType(call), call.Tensor("indices").type.shape};
  SJ_ASSIGN_OR_RETURN(const int axis,
                      inference.Axis("axis", result.rank() + 1));
  for (const char* name : {"on_value", "off_value"}) {
    SJ_ASSIGN_OR_RETURN(const Operand value,
                        call.TensorOrScalar(name, result.dtype));
    for (const Dim& size : value.type.shape) {
      SJ_RETURN_IF_ERROR(
          inference.Require(Le(1, size), name, " must not be empty"));
    }
  }
  result.shape.insert(result.shape.begin() + axis,
                      IsMeasured(call) ? inference.MeasuredSize({}) : classes);
  return inference.AddOutput(std::move(result));
}

class OneHot {
 public:
  OneHot(const Call& call, Lowering& lowering, Operand on, Operand off)
      : indices_(lowering, call.Tensor("indices")),
        output_(lowering, lowering.output()),
        on_(std::move(on)),
        off_(std::move(off)) {
    const TensorType& output = lowering.output().type;
    const int axis = WrapAxis(call.Int("axis"), output.rank());
    const absl::Span<const Dim> shape = output.shape;
    const Dim inner = Product(shape.subspan(axis + 1));
    outer_ = lowering.AddSize(Product(shape.first(axis)));
    classes_ = lowering.AddSize(shape[axis]);
    inner_ = lowering.AddSize(inner);

    if (IsMeasured(call)) {
      largest_.emplace(lowering, call.Tensor("indices").type.dtype,
                       /*refuse_negative=*/false);
    }
    kernels_ = lowering.AddKernels(
        KernelSpec(lowering.Template("one_hot.h"), {"OneHot"})
            .SetType("Index", call.Tensor("indices").type.dtype)
            .SetType("On", on_.type.dtype)
            .SetType("Off", off_.type.dtype)
            .SetType("Output", output.dtype)
            .SetBool("kWrapNegative", call.Bool("wrap_negative"))
            .SetFact("Classes", lowering.FactOf(shape[axis]))
            .SetFact("Inner", lowering.FactOf(inner)));
  }

  absl::StatusOr<int64_t> Measure(Launch& launch) const {
    SJ_RETURN_IF_ERROR(indices_.Load(launch));
    SJ_ASSIGN_OR_RETURN(const int64_t largest,
                        largest_.value().Find(launch, indices_.View(launch)));
    if (largest == kUnbounded) {
      return Error(kShapeError, "one_hot: indices holds ", largest,
                   ", so the number of classes overflows 64 bits");
    }
    return largest + 1;
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = output_.View(launch);
    if (output.count == 0) return absl::OkStatus();
    if (!largest_) SJ_RETURN_IF_ERROR(indices_.Load(launch));
    const kernel::OneHotArgs args = {
        .indices = indices_.View(launch).data,
        .output = output.data,
        .outer = launch[outer_],
        .classes = launch[classes_],
        .inner = launch[inner_],
        .on = launch.SourceOf(on_),
        .off = launch.SourceOf(off_),
        .stream = output.Bytes() >= kStreamingBytes};
    SJ_RETURN_IF_ERROR(launch.Run(
        kernels_[0], launch.Spread(output.count, SizeOf(output.dtype)), args));
    return output_.Store(launch);
  }

 private:
  Dense indices_;
  Dense output_;
  Operand on_;
  Operand off_;
  std::optional<Largest> largest_;  // If the classes are measured.
  SizeId outer_;
  SizeId classes_;
  SizeId inner_;
  KernelSet kernels_;
};

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  const DType dtype = lowering.output().type.dtype;
  SJ_ASSIGN_OR_RETURN(Operand on, call.TensorOrScalar("on_value", dtype));
  SJ_ASSIGN_OR_RETURN(Operand off, call.TensorOrScalar("off_value", dtype));
  OneHot one_hot(call, lowering, std::move(on), std::move(off));
  if (IsMeasured(call)) {
    lowering.SetMeasure(std::bind_front(&OneHot::Measure, one_hot));
  }
  return one_hot;
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "one_hot",
      .summary = "Turns each index into a row that is on_value at that index "
                 "and off_value elsewhere. An index outside 0..num_classes-1 "
                 "gives a row that is all off_value.",
      .params =
          {{.name = "indices", .kind = Kind::kTensor, .dtypes = kIndexDTypes},
           {.name = "num_classes",
            .kind = Kind::kInt,
            .fallback = int64_t{-1},
            .is_size = true,
            .doc = "-1 means the largest index plus 1, or 0 if there is "
                   "none. That size depends on the data."},
           {.name = "on_value",
            .kind = Kind::kTensorOrScalar,
            .fallback = int64_t{1},
            .keyword_only = true,
            .doc = "Of a tensor, the first element counts."},
           {.name = "off_value",
            .kind = Kind::kTensorOrScalar,
            .fallback = int64_t{0},
            .keyword_only = true,
            .doc = "Of a tensor, the first element counts."},
           {.name = "axis",
            .kind = Kind::kInt,
            .fallback = int64_t{-1},
            .keyword_only = true,
            .doc = "Where the dim of classes is in the result."},
           {.name = "dtype",
            .kind = Kind::kDType,
            .fallback = None(),
            .keyword_only = true},
           {.name = "wrap_negative",
            .kind = Kind::kBool,
            .fallback = false,
            .keyword_only = true,
            .doc = "Counts -num_classes..-1 from the end, as ONNX does."}},
      .result = "The shape of indices, with num_classes inserted at axis. The "
                "dtype is dtype; else what the tensors among on_value and "
                "off_value promote to; else i64.",
      .errors =
          "An empty on_value or off_value is a shape error. A scalar that "
          "does not fit an integer dtype is a value error.",
      .example = {{"i64:[2,0,5]", "num_classes=3"},
                  "i64:[[0,0,1],[1,0,0],[0,0,0]]"},
      .infer = Infer,
      .lower = Lower,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
