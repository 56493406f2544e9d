// What the pass `select` makes of a product with a constant matrix.

#include <string>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/product/matrix_product.h"
#include "ops/engines/product/weight_format.h"
#include "runtime/cpu/library_kernel.h"
#include "templates/cpu/share.h"

namespace sj {
namespace {

const WeightFormat& FormatIn(const Call& call) {
  return WeightFormatNamed(call.Choice("format"));
}

absl::Status InferPack(const Call& call, Inference& inference) {
  const WeightFormat& format = FormatIn(call);
  const TensorType& matrix = call.Tensor("input").type;
  if (matrix.rank() != 2 || matrix.dtype != format.dtype) {
    return inference.Refuse(kTypeError, "input must be a matrix of ",
                            NameOf(format.dtype));
  }
  return inference.AddOutput(
      format.PackedType(matrix.shape[0], matrix.shape[1]));
}

struct PackArgs {
  const WeightFormat* format;
  const TensorView* matrix;
  const TensorView* packed;
};

void PackShare(const PackArgs& args, kernel::Task task) {
  const kernel::Interval panels = task.Share(args.packed->sizes[0]);
  args.format->pack(*args.matrix, panels.begin, panels.end, args.packed->data);
}

// Memory bounds it, so the library's own code is as fast as any that could be
// compiled for the processor.
absl::StatusOr<Launcher> LowerPack(const Call& call, Lowering& lowering) {
  return [format = &FormatIn(call), matrix = call.Tensor("input"),
          output = lowering.output()](Launch& launch) {
    const TensorView& packed = launch[output];
    if (packed.count == 0) return absl::OkStatus();
    const int64_t panels = packed.sizes[0];
    return RunOnCpu<PackShare>(launch.stream(),
                               launch.TasksFor(panels, packed.Bytes() / panels),
                               PackArgs{format, &launch[matrix], &packed});
  };
}

absl::Status InferProduct(const Call& call, Inference& inference) {
  const PackedFactor right = PackedFactor::Of(call);
  const TensorType& left = call.Tensor("input").type;
  const DType dtype = Promote(left.dtype, right.format->dtype);
  if (!right.format->products.Contains(dtype)) {
    return inference.Refuse(kTypeError, "the factors do not suit the format");
  }
  SJ_RETURN_IF_ERROR(right.Check(call, inference));
  SJ_ASSIGN_OR_RETURN(Shape shape,
                      InferProductShape(left, right.matrix.type, inference));
  return inference.AddOutput({dtype, std::move(shape)});
}

absl::StatusOr<Launcher> LowerPackedProduct(const Call& call,
                                            Lowering& lowering) {
  const PackedFactor right = PackedFactor::Of(call);
  MatrixProduct product =
      MatrixProduct::Of(lowering, call.Tensor("input"), right.matrix);
  product.format = right.format;
  return LowerProductOnCpu(std::move(product), lowering);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  Param format = {.name = "format", .kind = Kind::kChoice};
  for (const WeightFormat& each : WeightFormats()) {
    format.choices.emplace_back(each.name);
  }
  const Param input = {
      .name = "input", .kind = Kind::kTensor, .dtypes = kNumberDTypes};
  return {
      {.name = "pack",
       .internal = true,
       .summary = "A matrix in a weight format, on a CPU.",
       .params = {input, format},
       .infer = InferPack,
       .lower = LowerPack},
      {.name = "packed_matmul",
       .internal = true,
       .summary = "The bits of matmul(input, other), given pack(other, format) "
                  "and how many columns `other` has.",
       .params = {input,
                  {.name = "packed",
                   .kind = Kind::kTensor,
                   .dtypes = {DType::kU8}},
                  format,
                  {.name = "columns", .kind = Kind::kInt}},
       .infer = InferProduct,
       .lower = LowerPackedProduct,
       .takes_epilogue = true,
       .operations = CountProductOperations}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
