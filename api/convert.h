// Between the C API's structs and the library's own types.

#ifndef SHAPEJIT_API_CONVERT_H_
#define SHAPEJIT_API_CONVERT_H_

#include "absl/functional/function_ref.h"
#include "base/dtype.h"
#include "base/status.h"
#include "ops/core/argument.h"
#include "ops/core/tensor_view.h"
#include "runtime/device.h"
#include "shape/tensor_type.h"
#include "shapejit/shapejit.h"

namespace sj {

// More arguments or tensors in one call than this are refused.
inline constexpr size_t kMaxListSize = 1 << 16;

absl::Status CheckLength(const char* name, size_t count);
// Checks an array that a caller has passed.
absl::Status CheckList(const char* name, const void* items, size_t count);

sj_dtype ToCDType(DType dtype);
sj_type ToCType(const TensorType& type);

// Checks what a TensorView cannot express: the dtype and the location. `role`
// and `index` name the tensor in errors.
absl::Status ToView(const sj_tensor& tensor, const DeviceInfo& device,
                    absl::string_view role, size_t index, TensorView& view);

// Converts a tensor, a value or a size, which mean something only to the
// caller.
using ResolveArgument =
    absl::FunctionRef<absl::StatusOr<Argument>(const sj_arg&)>;
absl::StatusOr<NamedArgument> ToArgument(const sj_arg& arg,
                                         ResolveArgument resolve);

}  // namespace sj

#endif  // SHAPEJIT_API_CONVERT_H_
