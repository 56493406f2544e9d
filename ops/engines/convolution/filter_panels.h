// The form in which a CPU's convolution reads its weights, which
// templates/cpu/convolution/job.h describes. It is the same for every
// instruction set.

#ifndef SHAPEJIT_OPS_ENGINES_CONVOLUTION_FILTER_PANELS_H_
#define SHAPEJIT_OPS_ENGINES_CONVOLUTION_FILTER_PANELS_H_

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"
#include "ops/core/call.h"
#include "ops/core/launch.h"
#include "shape/tensor_type.h"
#include "templates/cpu/convolution/job.h"

namespace sj {

// The sizes of FilterPanels, while they may be unknown.
struct FilterSizes {
  // For a call that has the parameters `transposed` and `groups`, and weights
  // of this type as users hold them.
  static FilterSizes Of(const Call& call, const TensorType& weight);

  Dim PaddedChannels() const;
  TensorType PackedType() const;

  DType dtype;
  Dim columns;
  Dim channels;
  Shape taps;  // For each spatial dim.
  int64_t groups;
  bool transposed;
};

struct FilterPanels {
  // `sizes` are known.
  static FilterPanels Of(const FilterSizes& sizes);

  int64_t PaddedChannels() const;
  int64_t Panels() const;
  int64_t PanelBytes() const;

  // The weights are contiguous. It writes every byte of `packed`.
  absl::Status Pack(Launch& launch, const std::byte* weights,
                    std::byte* packed) const;
  // Undoes that exactly.
  void Unpack(const std::byte* packed, std::byte* weights) const;

  friend bool operator==(const FilterPanels& a, const FilterPanels& b);

  kernel::FilterShape shape;
  int element_bytes;
};

// FilterSizes, for a launcher.
class FilterLocator {
 public:
  FilterLocator(const FilterSizes& sizes, Lowering& lowering);

  FilterPanels Locate(const Launch& launch) const;

 private:
  FilterPanels fixed_;
  SizeId columns_;
  SizeId channels_;
  SizeId taps_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_CONVOLUTION_FILTER_PANELS_H_
