// Copies of inputs that an output would overwrite. They need no kernel, and so
// never a compile.

#ifndef SHAPEJIT_PLAN_COPY_ASIDE_H_
#define SHAPEJIT_PLAN_COPY_ASIDE_H_

#include <cstddef>

#include "base/status.h"
#include "ops/core/tensor_view.h"
#include "runtime/device.h"

namespace sj {

// The memory that MoveToCopy needs. `view` is normalised and not empty.
size_t CopyBytes(const TensorView& view, const Device& device);

// Queues a copy of the elements, and makes `view` describe that.
absl::Status MoveToCopy(TensorView& view, std::byte* memory, Stream& stream);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_COPY_ASIDE_H_
