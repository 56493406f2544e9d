// The values that users pass to operators.

#ifndef SHAPEJIT_OPS_ARGUMENT_H_
#define SHAPEJIT_OPS_ARGUMENT_H_

#include <cstdint>
#include <string>
#include <variant>

#include "base/dtype.h"
#include "base/status.h"

namespace sj {

using None = std::monostate;

// Stands for one of the tensors that are passed beside the arguments.
struct TensorArgument {
  int index;
};

using Argument =
    std::variant<None, bool, int64_t, double, std::string, TensorArgument>;

struct NamedArgument {
  std::string name;  // Empty for a positional argument.
  Argument value;
};

// As in Python: None, True, 3, 0.5, "sum".
std::string ToString(const Argument& argument);

bool IsScalar(const Argument& argument);

// The dtype that a scalar has by itself: bool, i64 or f32.
DType ScalarDType(const Argument& scalar);

// The scalar as an element of `dtype`, in the low bytes of the result. Floats
// round; a value that an integer dtype cannot hold exactly is an error.
absl::StatusOr<uint64_t> EncodeScalar(const Argument& scalar, DType dtype);

// The inverse of EncodeScalar.
Argument DecodeScalar(uint64_t element, DType dtype);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ARGUMENT_H_
