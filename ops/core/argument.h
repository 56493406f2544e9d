// The values that users pass to operators.

#ifndef SHAPEJIT_OPS_CORE_ARGUMENT_H_
#define SHAPEJIT_OPS_CORE_ARGUMENT_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/status.h"
#include "shape/tensor_type.h"

namespace sj {

using None = std::monostate;

// Stands for one of the tensors that are passed beside the arguments.
struct TensorArgument {
  int index;
};

// Stands for several consecutive ones.
struct TensorList {
  int first;
  int count;
};

// An empty list is a list of integers. Only a program has a Dim or a Shape, and
// those depend on its symbols.
using Argument =
    std::variant<None, bool, int64_t, double, std::string, std::vector<int64_t>,
                 std::vector<double>, TensorArgument, TensorList, Dim, Shape>;

struct NamedArgument {
  std::string name;  // Empty for a positional argument.
  Argument value;
};

// The integer, or the list of them, if the value is known.
Argument SizeArgument(const Dim& size);
Argument SizeArgument(const Shape& sizes);

// Joins integers, sizes, numbers, or consecutive tensors into a list.
absl::StatusOr<Argument> MakeList(absl::Span<const Argument> items);

// As in Python: None, True, 3, 0.5, "sum".
std::string ToString(const Argument& argument);

bool IsScalar(const Argument& argument);
// `scalar` is a bool, an integer or a float.
double ToDouble(const Argument& scalar);

// The dtype that a scalar has by itself: bool, i64 or f32.
DType ScalarDType(const Argument& scalar);

// The scalar as an element of `dtype`, in the low bytes of the result. Floats
// round; a value that an integer dtype cannot hold exactly is an error.
absl::StatusOr<uint64_t> EncodeScalar(const Argument& scalar, DType dtype);

// The inverse of EncodeScalar.
Argument DecodeScalar(uint64_t element, DType dtype);

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_ARGUMENT_H_
