#ifndef SHAPEJIT_PLAN_FRAME_H_
#define SHAPEJIT_PLAN_FRAME_H_

#include <cstdint>

#include "absl/container/fixed_array.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/tensor_view.h"
#include "plan/schedule.h"

namespace sj {

// The sizes of one run: binds symbols to the inputs, and checks guards.
class Frame {
 public:
  // A schedule with more slots than this takes its frame from the heap.
  static constexpr size_t kInlineSlots = 2048;

  explicit Frame(const Schedule& schedule)
      : schedule_(schedule), slots_(schedule.tape.frame_size()) {}

  // Begins stage 0. There is a view for each input, with a valid shape.
  absl::Status BindInputs(const TensorView* inputs);
  // Begins a later stage.
  absl::Status BindMeasured(Tape::Slot slot, int64_t value,
                            const Schedule::Stage& stage);

  // Whether `view` has the tensor's dtype, and its shape in this run.
  absl::Status Match(const Schedule::Tensor& tensor,
                     const TensorView& view) const;

  int64_t operator[](Tape::Slot slot) const { return slots_.data()[slot]; }
  const int64_t* Array(Tape::Slot first) const { return slots_.data() + first; }
  // For slots from Tape::Reserve.
  int64_t* Reserved(Tape::Slot first) { return slots_.data() + first; }
  Bindings bindings() const { return schedule_.tape.BindingsOf(slots_); }

 private:
  absl::Status CheckGuards(const Schedule::Stage& stage) const;
  absl::Status Mismatch(const Schedule::Tensor& tensor,
                        const TensorView& view) const;
  absl::Status Mismatch(const Schedule::Input& input,
                        const TensorView& view) const;

  const Schedule& schedule_;
  absl::FixedArray<int64_t, kInlineSlots> slots_;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_FRAME_H_
