#include <algorithm>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/dense.h"
#include "templates/common/chunk_cat_args.h"

namespace sj {
namespace {

// How many elements each chunk of a tensor has, with its padding.
Dim ChunkSize(const TensorType& type, int dim, int64_t chunks) {
  return CeilDiv(type.shape[dim], chunks) *
         Product(absl::MakeConstSpan(type.shape).subspan(dim + 1));
}

// Checks all that does not depend on sizes, and returns the dim to cut.
absl::StatusOr<int> CheckRanksAndDTypes(const Call& call,
                                        const Inference& inference) {
  const absl::Span<const Operand> tensors = call.Tensors("tensors");
  const TensorType& first = tensors.front().type;
  const int64_t dim = call.Int("dim");
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorType& type = tensors[i].type;
    const auto refuse = [&](absl::StatusCode kind, const auto&... rule) {
      return inference.Refuse(kind, "tensors[", i, "] (", type, ") ", rule...);
    };
    if (type.dtype != first.dtype) {
      return refuse(kTypeError, "must have the dtype of tensors[0]");
    }
    if (type.rank() == 0) return refuse(kShapeError, "must not be 0-d");
    if (dim >= type.rank()) return refuse(kIndexError, "has no dim ", dim);
    if (dim < 0 && type.rank() != first.rank()) {
      return refuse(kShapeError,
                    "must have the rank of tensors[0], since dim (", dim,
                    ") is negative");
    }
  }
  return inference.Axis("dim", first.rank());
}

absl::Status Infer(const Call& call, Inference& inference) {
  const int64_t chunks = call.Int("num_chunks");
  if (chunks < 1) {
    return inference.Refuse(kValueError, "num_chunks (", chunks,
                            ") must be 1 or more");
  }
  SJ_ASSIGN_OR_RETURN(const int dim, CheckRanksAndDTypes(call, inference));
  const absl::Span<const Operand> tensors = call.Tensors("tensors");
  const TensorType& first = tensors.front().type;
  Shape shape(first.shape.begin(), first.shape.begin() + dim);
  std::vector<Dim> chunk_sizes;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorType& type = tensors[i].type;
    for (int d = 0; d < dim; ++d) {
      SJ_RETURN_IF_ERROR(inference.Require(
          Eq(type.shape[d], shape[d]), "tensors[", i, "] dim ", d, " (",
          type.shape[d], ") must equal that of the tensors before it (",
          shape[d], ")"));
      // Later tensors are held against a known size as soon as there is one.
      if (type.shape[d].constant()) shape[d] = type.shape[d];
    }
    chunk_sizes.push_back(ChunkSize(type, dim, chunks));
  }
  shape.insert(shape.end(), {chunks, Sum(chunk_sizes)});
  const DType dtype = call.DTypeNamedBy("dtype").value_or(
      call.out_dtype().value_or(first.dtype));
  return inference.AddOutput({dtype, std::move(shape)});
}

class ChunkCat {
 public:
  ChunkCat(const Call& call, Lowering& lowering)
      : output_(lowering, lowering.output()) {
    const TensorType& output = lowering.output().type;
    const int dim = output.rank() - 2;
    for (const Operand& tensor : call.Tensors("tensors")) {
      inputs_.push_back(
          {Dense(lowering, tensor),
           lowering.AddSize(
               Product(absl::MakeConstSpan(tensor.type.shape).subspan(dim))),
           lowering.AddSize(
               ChunkSize(tensor.type, dim, call.Int("num_chunks")))});
    }
    DType from = call.Tensors("tensors").front().type.dtype;
    DType to = output.dtype;
    widest_ = std::max(SizeOf(from), SizeOf(to));
    if (from == to) from = to = IntegerOfSameSize(to);
    kernels_ = lowering.AddKernels(
        KernelSpec(lowering.Template("chunk_cat.h"), {"ChunkCat"})
            .SetType("Input", from)
            .SetType("Output", to));
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = output_.View(launch);
    if (output.count == 0) return absl::OkStatus();
    kernel::ChunkCatArgs args;
    args.chunks = output.sizes[output.rank - 2];
    args.row_stride = output.sizes[output.rank - 1];
    const int64_t rows = output.count / args.row_stride;
    args.outer = rows / args.chunks;
    args.stream = output.Bytes() >= kStreamingBytes;

    auto next = inputs_.begin();
    for (int64_t column = 0; column < args.row_stride; column += args.width) {
      args.output = output.data + column * SizeOf(output.dtype);
      SJ_RETURN_IF_ERROR(TakeBatch(launch, next, args));
      SJ_RETURN_IF_ERROR(launch.Run(
          kernels_[0], launch.Spread(rows * args.width, widest_), args));
    }
    return output_.Store(launch);
  }

 private:
  struct Input {
    Dense tensor;
    SizeId length;
    SizeId chunk_size;
  };

  // Describes as many inputs from `next` on as one launch can take.
  absl::Status TakeBatch(Launch& launch,
                         std::vector<Input>::const_iterator& next,
                         kernel::ChunkCatArgs& args) const {
    args.width = 0;
    args.input_count = 0;
    for (; next != inputs_.end() &&
           args.input_count < kernel::kChunkedInputsPerLaunch;
         ++next) {
      const int64_t columns = launch[next->chunk_size];
      if (columns == 0) continue;
      SJ_RETURN_IF_ERROR(next->tensor.Load(launch));
      args.inputs[args.input_count++] = {.data = next->tensor.View(launch).data,
                                         .length = launch[next->length],
                                         .first_column = args.width,
                                         .columns = columns};
      args.width += columns;
    }
    return absl::OkStatus();
  }

  std::vector<Input> inputs_;
  Dense output_;
  int widest_ = 0;  // The size of the larger dtype.
  KernelSet kernels_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "chunk_cat",
      .summary = "Pads each tensor with zeros at the end of dim to a multiple "
                 "of num_chunks, cuts it into that many chunks, and flattens "
                 "each chunk from dim on. Chunks of the same number are joined "
                 "in list order.",
      .params = {{.name = "tensors",
                  .kind = Kind::kTensorList,
                  .doc = "They share one dtype and the dims before dim. Their "
                         "ranks may differ. An empty one adds nothing."},
                 {.name = "dim",
                  .kind = Kind::kInt,
                  .doc = "May be negative only if all ranks are the same."},
                 {.name = "num_chunks", .kind = Kind::kInt},
                 {.name = "dtype",
                  .kind = Kind::kDType,
                  .fallback = None(),
                  .keyword_only = true,
                  .doc = "Floats become integers by truncation, saturating, "
                         "with NaN as 0. Integers wrap."}},
      .result = "The dims before dim, then num_chunks, then the sum over the "
                "tensors of ceil(size of dim / num_chunks) times the sizes "
                "after dim. The dtype is dtype; else in an eager call that of "
                "out; else that of the tensors.",
      .errors = "An empty list, or num_chunks below 1, is a value error. A 0-d "
                "tensor is a shape error.",
      .example = {{"i32:[1,2,3,4,5]", "i32:[[6,7],[8,9]]", "dim=0",
                   "num_chunks=2"},
                  "i32:[[1,2,3,6,7],[4,5,0,8,9]]"},
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return ChunkCat(call, lowering); },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
