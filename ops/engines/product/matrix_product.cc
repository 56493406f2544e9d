#include "ops/engines/product/matrix_product.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ops/core/inference.h"
#include "ops/engines/loop_nest.h"
#include "ops/engines/product/matmul_geometry.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

using kernel::MatmulArgs;
using kernel::Matrices;

// `view` broadcasts to `batch_rank` dims, followed by whichever of a matrix's
// two it has.
Matrices MatricesOf(const TensorView& view, int batch_rank, bool has_rows,
                    bool has_columns) {
  const DimArray strides =
      BroadcastStrides(view, batch_rank + has_rows + has_columns);
  Matrices matrices = {
      .data = view.data,
      .row = has_rows ? strides[batch_rank] : 0,
      .column = has_columns ? strides[batch_rank + has_rows] : 0};
  std::reverse_copy(strides.begin(), strides.begin() + batch_rank,
                    matrices.batch);
  return matrices;
}

Shape BatchOfFactor(const TensorType& type) {
  return {type.shape.begin(), type.shape.end() - std::min(type.rank(), 2)};
}

}  // namespace

DType MatrixProduct::TotalDType(DType dtype) {
  if (SizeOf(dtype) == 8) return dtype;
  return kFloatDTypes.Contains(dtype) ? DType::kF32 : DType::kI32;
}

MatrixProduct MatrixProduct::Of(const Lowering& lowering, Operand left,
                                Operand right, std::optional<Sum> sum) {
  const Expression epilogue = lowering.Epilogue();
  std::vector<Operand> results = {lowering.output()};
  results.insert(results.end(), epilogue.inputs().begin(),
                 epilogue.inputs().end());
  if (sum) results.push_back(sum->addend);
  return {std::move(left), std::move(right), std::move(sum), std::move(results),
          TotalDType(epilogue.value_dtype())};
}

Dim MatrixProduct::Length() const {
  return left.type.shape.back() * (sum ? left.type.shape[0] : 1);
}

Dim MatrixProduct::Work() const {
  constexpr int64_t kPlenty = int64_t{1} << 30;
  return Min(output().type.Count(), kPlenty) * (Min(Length(), kPlenty) + 4) +
         Min(Max(left.type.Count(), right.type.Count()), kPlenty) *
             SizeOf(total);
}

void MatrixProduct::AddEpilogue(const Expression& epilogue,
                                KernelSpec& spec) const {
  spec.SetType("Product", epilogue.value_dtype())
      .SetType("Output", epilogue.dtype());
  if (sum) {
    spec.SetClass("Epilogue",
                  absl::StrCat("ScaleAndAdd<",
                               KernelTypeName(sum->addend.type.dtype), ">"));
  } else {
    epilogue.AddTo(spec, "Epilogue");
  }
}

KernelSpec MatrixProduct::Spec(std::string header,
                               std::vector<std::string> kernels,
                               const Expression& epilogue) const {
  KernelSpec spec(std::move(header), std::move(kernels));
  spec.SetType("Left", left.type.dtype).SetType("Right", right.type.dtype);
  AddEpilogue(epilogue, spec);
  return spec;
}

kernel::MatmulArgs MatrixProduct::Locate(const Launch& launch) const {
  const TensorView& a = launch[left];
  const TensorView& b = launch[right];
  const TensorView& out = launch[output()];
  const bool has_rows = a.rank > 1;
  const bool has_columns = b.rank > 1;
  const int batch_rank = out.rank - has_rows - has_columns;
  const int64_t depth = a.sizes[a.rank - 1];
  MatmulArgs args = {.batch_rank = batch_rank,
                     .rows = has_rows ? out.sizes[batch_rank] : 1,
                     .columns = has_columns ? out.shape().back() : 1,
                     .depth = depth,
                     .length = sum ? a.sizes[0] * depth : depth,
                     .parts = 1,
                     .block_items = 1,
                     .packed = format != nullptr};
  std::reverse_copy(out.sizes, out.sizes + batch_rank, args.batch_sizes);

  args.tensors.Resize(kernel::kMatmulOutput + static_cast<int>(results.size()));
  Matrices* tensor = args.tensors.begin();
  const int leading = sum ? 1 : batch_rank;
  *tensor++ = MatricesOf(a, leading, has_rows, true);
  *tensor++ = args.packed ? Matrices{.data = b.data}
                          : MatricesOf(b, leading, true, has_columns);
  for (const Operand& operand : results) {
    *tensor++ = MatricesOf(launch[operand], batch_rank, has_rows, has_columns);
  }
  if (sum) {
    for (Matrices& factor : std::span(args.tensors).first<2>()) {
      factor.term = factor.batch[0];
    }
    // An empty sum is 0 even if alpha is not finite.
    args.alpha = args.length == 0 ? 0 : sum->alpha;
    args.beta = sum->beta;
  }
  FoldBatch(args);
  return args;
}

PackedFactor PackedFactor::Of(const Call& call) {
  const WeightFormat& format = WeightFormatNamed(call.Choice("format"));
  const Shape& left = call.Tensor("input").type.shape;
  const Dim depth = left.empty() ? 0 : left.back();
  return {{call.Tensor("packed").index,
           {format.dtype, {depth, call.Int("columns")}}},
          &format};
}

absl::Status PackedFactor::Check(const Call& call, Inference& inference) const {
  const TensorType& packed = call.Tensor("packed").type;
  const TensorType expected =
      format->PackedType(matrix.type.shape[0], matrix.type.shape[1]);
  if (packed.rank() != expected.rank()) {
    return inference.Refuse(kShapeError, "packed must have ", expected.rank(),
                            " dims");
  }
  for (int d = 0; d < packed.rank(); ++d) {
    SJ_RETURN_IF_ERROR(inference.Require(
        Eq(packed.shape[d], expected.shape[d]), "packed dim ", d, " (",
        packed.shape[d], ") must be ", expected.shape[d]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> InferProductShape(const TensorType& left,
                                        const TensorType& right,
                                        Inference& inference) {
  if (left.rank() == 0 || right.rank() == 0) {
    return inference.Refuse(kShapeError,
                            "input and other must have at least 1 dim");
  }
  const int left_dim = left.rank() - 1;
  const int right_dim = std::max(right.rank() - 2, 0);
  SJ_RETURN_IF_ERROR(inference.Require(
      Eq(left.shape[left_dim], right.shape[right_dim]), "input dim ", left_dim,
      " (", left.shape[left_dim], ") must equal other dim ", right_dim, " (",
      right.shape[right_dim], ")"));
  SJ_ASSIGN_OR_RETURN(
      Shape shape, Broadcast(inference, "input", BatchOfFactor(left), "other",
                             BatchOfFactor(right)));
  if (left.rank() > 1) shape.push_back(left.shape[left_dim - 1]);
  if (right.rank() > 1) shape.push_back(right.shape.back());
  return shape;
}

double CountProductOperations(const Call& /*call*/,
                              absl::Span<const TensorView> inputs,
                              const TensorView& result) {
  return 2.0 * inputs.front().shape().back() * result.count;
}

Launcher LowerProduct(MatrixProduct product, Lowering& lowering) {
  return lowering.target().is_gpu()
             ? LowerProductOnGpu(std::move(product), lowering)
             : LowerProductOnCpu(std::move(product), lowering);
}

}  // namespace sj
