#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "ops/inference.h"
#include "ops/launch.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/op.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  const absl::Span<const Operand> tensors = call.Tensors("tensors");
  TensorType result = tensors.front().type;
  if (result.rank() == 0) {
    return inference.Refuse(kShapeError, "tensors[0] must not be 0-d");
  }
  SJ_ASSIGN_OR_RETURN(const int dim, inference.Axis("dim", result.rank()));
  std::vector<Dim> lengths;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorType& type = tensors[i].type;
    if (type.rank() != result.rank()) {
      return inference.Refuse(kShapeError, "tensors[", i, "] (", type,
                              ") must have the rank of tensors[0]");
    }
    result.dtype = Promote(result.dtype, type.dtype);
    lengths.push_back(type.shape[dim]);
    for (int d = 0; d < type.rank(); ++d) {
      if (d == dim) continue;
      Dim& size = result.shape[d];
      SJ_RETURN_IF_ERROR(inference.Require(
          Eq(type.shape[d], size), "tensors[", i, "] dim ", d, " (",
          type.shape[d], ") must equal that of the tensors before it (", size,
          ")"));
      // Later tensors are held against a known size as soon as there is one.
      if (type.shape[d].constant()) size = type.shape[d];
    }
  }
  result.shape[dim] = Sum(lengths);
  return inference.AddOutput(std::move(result));
}

// Copies each tensor into its slice of the output.
class Concat {
 public:
  Concat(const Call& call, Lowering& lowering)
      : output_(lowering.output()),
        dim_(WrapAxis(call.Int("dim"), output_.type.rank())) {
    for (const Operand& tensor : call.Tensors("tensors")) {
      inputs_.push_back(tensor);
      const DType from = tensor.type.dtype;
      if (converters_.contains(from)) continue;
      converters_.emplace(from, Copier(lowering, from, output_.type.dtype));
    }
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = launch[output_];
    if (output.count == 0) return absl::OkStatus();
    const int64_t length = output.sizes[0];
    const int64_t band = BandLength(launch);
    for (int64_t first = 0; first < length; first += band) {
      SJ_RETURN_IF_ERROR(
          CopyBand(launch, first, std::min(band, length - first)));
    }
    return absl::OkStatus();
  }

 private:
  // Where the slices are narrow, each tensor goes over all of the output's
  // cache lines. So dim 0 is cut into bands that a CPU's cache holds meanwhile.
  int64_t BandLength(const Launch& launch) const {
    constexpr int64_t kBandBytes = int64_t{4} << 20;
    constexpr int64_t kNarrowBytes = 128;
    const TensorView& output = launch[output_];
    if (output.Bytes() <= 2 * kBandBytes || dim_ == 0 ||
        launch.device().target.is_gpu()) {
      return output.sizes[0];
    }
    const DimArray strides = output.Strides();
    const int64_t span = std::abs(strides[dim_]) * output.sizes[dim_];
    if (span * SizeOf(output.dtype) > kNarrowBytes * std::ssize(inputs_) ||
        std::abs(strides[0]) < span) {
      return output.sizes[0];
    }
    return kernel::CeilDiv(output.sizes[0], output.Bytes() / kBandBytes);
  }

  absl::Status CopyBand(Launch& launch, int64_t first, int64_t length) const {
    TensorView to = launch[output_];
    const bool whole = length == to.sizes[0];
    const DimArray to_strides = to.Strides();
    to.strides = to_strides.data();
    to.data += first * to_strides[0] * SizeOf(to.dtype);
    for (const Operand& operand : inputs_) {
      TensorView from = launch[operand];
      DimArray sizes;
      if (!whole && from.count > 0) {
        std::ranges::copy(from.shape(), sizes.begin());
        from.data += first * from.Strides()[0] * SizeOf(from.dtype);
        from.count = from.count / std::exchange(sizes[0], length) * length;
        from.sizes = sizes.data();
      }
      to.sizes = from.sizes;
      to.count = from.count;
      SJ_RETURN_IF_ERROR(
          converters_.at(operand.type.dtype).Run(launch, from, to));
      to.data += from.sizes[dim_] * to_strides[dim_] * SizeOf(to.dtype);
    }
    return absl::OkStatus();
  }

  std::vector<Operand> inputs_;
  Operand output_;
  int dim_;
  std::map<DType, Copier> converters_;  // By the dtype that they read.
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "concat",
      .summary = "Joins tensors along dim, in list order.",
      .params = {{.name = "tensors",
                  .kind = Kind::kTensorList,
                  .doc = "They have one rank, and agree in every dim but dim."},
                 {.name = "dim", .kind = Kind::kInt, .fallback = int64_t{0}}},
      .result = "The shape of the tensors, with the sum of their sizes at dim. "
                "The dtype is what theirs promote to.",
      .errors = "An empty list is a value error. A 0-d tensor is a shape "
                "error.",
      .example = {{"i32:[[1],[2]]", "i32:[[3,4],[5,6]]", "dim=1"},
                  "i32:[[1,3,4],[2,5,6]]"},
      .result_layout = KeepChannelsLast,
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return Concat(call, lowering); },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
