// Gets the constants that a plan's steps read onto its device.

#ifndef SHAPEJIT_PLAN_WEIGHTS_H_
#define SHAPEJIT_PLAN_WEIGHTS_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "graph/program.h"
#include "ops/engines/convolution/filter_panels.h"
#include "ops/engines/quantized/panels.h"
#include "plan/executor.h"
#include "plan/weight_store.h"

namespace sj {

struct HeldWeight {
  bool is_packed() const { return format != nullptr || panels || filters; }

  // Its parts: the constant that it is, or those that it is a packed form of.
  // Plans of one program number these alike, if the passes that ignore the
  // target are equal.
  std::vector<int> constants;
  const WeightFormat* format = nullptr;  // If it is a packed matrix.
  bool transposed = false;
  std::optional<QuantizedPanels> panels;  // If it is packed quantised weights.
  std::optional<FilterPanels> filters;    // If it is a convolution's, packed.
  std::shared_ptr<const Weight> weight;
};

struct WeightSources {
  std::map<const Program*, Executor> recipes;
  // If not null, the weights of another plan, which stand in for all data.
  const std::vector<HeldWeight>* donor = nullptr;
  // Told of each constant that was given, once its data is needed no more.
  std::function<void(int)> release;
};

// One weight for each of `constants`. They are made one at a time, so little
// more memory is needed than they take.
absl::StatusOr<std::vector<HeldWeight>> HoldWeights(
    const Program& program, absl::Span<const int> constants,
    const WeightSources& sources, Device& device, WeightStore& store);

// Writes the elements of one of its parts, which has this type, to host memory.
absl::Status ReadWeight(const HeldWeight& held, size_t part,
                        const TensorType& type, std::byte* to);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_WEIGHTS_H_
