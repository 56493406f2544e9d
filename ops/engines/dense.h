#ifndef SHAPEJIT_OPS_ENGINES_DENSE_H_
#define SHAPEJIT_OPS_ENGINES_DENSE_H_

#include <optional>

#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "ops/engines/map/map.h"

namespace sj {

// Lets a kernel that handles only contiguous tensors serve strided ones, by way
// of scratch memory. A contiguous tensor is used where it lies.
class Dense {
 public:
  Dense(Lowering& lowering, const Operand& operand) : operand_(operand) {
    if (!operand.strided) return;
    staging_ = {lowering.AddScratch(operand.type),
                Copier(lowering, operand.type.dtype)};
  }

  // What the kernel is to use.
  const TensorView& View(const Launch& launch) const {
    return launch[IsStaged(launch) ? staging_.value().scratch : operand_];
  }

  // For an input, before the kernel.
  absl::Status Load(Launch& launch) const {
    return Copy(launch, launch[operand_], View(launch));
  }

  // For an output, after the kernel.
  absl::Status Store(Launch& launch) const {
    return Copy(launch, View(launch), launch[operand_]);
  }

 private:
  struct Staging {
    Operand scratch;
    Copier copier;
  };

  bool IsStaged(const Launch& launch) const {
    return !launch[operand_].contiguous();
  }

  absl::Status Copy(Launch& launch, const TensorView& from,
                    const TensorView& to) const {
    if (!IsStaged(launch)) return absl::OkStatus();
    return staging_.value().copier.Run(launch, from, to);
  }

  Operand operand_;
  std::optional<Staging> staging_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_DENSE_H_
