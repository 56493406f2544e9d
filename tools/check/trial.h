#ifndef SHAPEJIT_TOOLS_CHECK_TRIAL_H_
#define SHAPEJIT_TOOLS_CHECK_TRIAL_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "plan/plan.h"
#include "runtime/device.h"
#include "tools/host_array.h"

namespace sj {

// A plan whose sizes are all numbers, with memory to run in.
class Trial {
 public:
  // The inputs are zeros, and the outputs have every bit set. `plan` outlives
  // it.
  static absl::StatusOr<std::unique_ptr<Trial>> For(const Plan& plan);

  // They are the same on any device.
  absl::Status FillInputs(int64_t index_limit);
  // It does not wait. By default it uses stream().
  absl::Status Queue(Stream* on = nullptr) const;
  absl::StatusOr<std::vector<HostArray>> ReadOutputs() const;

  Stream& stream() const { return plan_.device().default_stream(); }
  absl::Span<const TensorView> inputs() const { return inputs_; }
  absl::Span<const TensorView> outputs() const { return outputs_; }

 private:
  explicit Trial(const Plan& plan) : plan_(plan) {}

  absl::StatusOr<TensorView> AddTensor(const TensorType& type, uint8_t byte);

  const Plan& plan_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<Buffer> buffers_;
  std::vector<TensorView> inputs_;
  std::vector<TensorView> outputs_;
  Buffer workspace_;
};

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_CHECK_TRIAL_H_
