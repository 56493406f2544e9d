// What the pass `select` makes of a gather from a table whose transpose it
// packs, as it does an embedding that is tied to the output layer.

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/dense.h"
#include "ops/engines/product/weight_format.h"
#include "runtime/cpu/library_kernel.h"
#include "templates/cpu/share.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  TensorType result = {WeightFormatNamed(call.Choice("format")).dtype,
                       call.Tensor("indices").type.shape};
  result.shape.emplace_back(call.Int("depth"));
  return inference.AddOutput(std::move(result));
}

struct Lookup {
  int64_t Index(int64_t i) const {
    return indices->dtype == DType::kI32 ? DataOf<int32_t>(*indices)[i]
                                         : DataOf<int64_t>(*indices)[i];
  }

  const WeightFormat* format;
  int64_t depth;
  int64_t columns;
  const std::byte* packed;
  const TensorView* indices;
  std::byte* output;
};

void LookUpShare(const Lookup& lookup, kernel::Task task) {
  const kernel::Interval share = task.Share(lookup.indices->count);
  const int64_t row_bytes = lookup.depth * SizeOf(lookup.format->dtype);
  for (int64_t i = share.begin; i < share.end; ++i) {
    const int64_t index = lookup.Index(i);
    lookup.format->unpack_column(lookup.packed, lookup.depth,
                                 index < 0 ? index + lookup.columns : index,
                                 lookup.output + i * row_bytes);
  }
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  SJ_ASSIGN_OR_RETURN(const Op* gather, FindOp("gather"));
  const Lookup table = {&WeightFormatNamed(call.Choice("format")),
                        call.Int("depth"), call.Int("columns")};
  return [table, source = FaultSource(*gather), packed = call.Tensor("packed"),
          indices = Dense(lowering, call.Tensor("indices")),
          output = Dense(lowering, lowering.output())](Launch& launch) {
    SJ_RETURN_IF_ERROR(indices.Load(launch));
    Lookup lookup = table;
    lookup.packed = launch[packed].data;
    lookup.indices = &indices.View(launch);
    lookup.output = output.View(launch).data;
    const int64_t count = lookup.indices->count;
    if (count == 0) return absl::OkStatus();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = lookup.Index(i);
      if (index < -table.columns || index >= table.columns) {
        return ToStatus({source, index, table.columns});
      }
    }
    // A column is spread over all of its panel.
    const int64_t panel_bytes =
        launch[packed].Bytes() / launch[packed].sizes[0];
    SJ_RETURN_IF_ERROR(RunOnCpu<LookUpShare>(
        launch.stream(), launch.TasksFor(count, panel_bytes), lookup));
    return output.Store(launch);
  };
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {
      {.name = "packed_gather",
       .internal = true,
       .summary =
           "gather(table, indices) on a CPU, given pack(transpose(table), "
           "format) and the sizes of that transpose.",
       .params =
           {{.name = "packed", .kind = Kind::kTensor, .dtypes = {DType::kU8}},
            {.name = "indices", .kind = Kind::kTensor, .dtypes = kIndexDTypes},
            {.name = "format", .kind = Kind::kText},
            {.name = "depth", .kind = Kind::kInt},
            {.name = "columns", .kind = Kind::kInt}},
       .fault = {kIndexError, "an index is out of range"},
       .infer = Infer,
       .lower = Lower,
       .is_indexed = true}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
