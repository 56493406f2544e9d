// What defines an operator, and the list of all of them.

#ifndef SHAPEJIT_OPS_CORE_OP_H_
#define SHAPEJIT_OPS_CORE_OP_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/status.h"
#include "ops/core/argument.h"
#include "ops/core/expression.h"
#include "ops/core/index_map.h"
#include "ops/core/result_layout.h"
#include "shape/tensor_type.h"
#include "templates/common/fault.h"

namespace sj {

class Call;
class Definition;
class Inference;
class Launch;
class Lowering;
struct Target;

struct Param {
  enum class Kind : uint8_t {
    kTensor,
    kTensorList,
    kTensorOrScalar,
    kScalar,
    kInt,
    kInts,    // One integer, or a list.
    kFloats,  // One number, or a list.
    kBool,
    kChoice,
    kDType,
    kText,
    // Sizes: one integer, a list that may be empty, or a text over a program's
    // symbols, as in "n,2*m,-1".
    kDims,
  };

  std::string name;
  Kind kind;
  // What a tensor may hold, or a kDType may name.
  DTypeSet dtypes = kAllDTypes;
  std::vector<std::string> choices;
  // Absent if the argument is required. None is accepted where it is the
  // default.
  std::optional<Argument> fallback;
  bool keyword_only = false;
  // Whether a kInt or kInts may depend on a program's symbols, as kDims may.
  bool is_size = false;
  std::string doc;

  bool TakesTensor() const { return kind <= Kind::kTensorOrScalar; }
  bool TakesSizes() const { return is_size || kind == Kind::kDims; }
  // As in "an integer".
  std::string Accepts() const;
};

// Queues one node's kernels. It runs on many threads at once, and allocates
// nothing.
using Launcher = std::function<absl::Status(Launch&)>;

// Calls are checked against this, and the operator's documentation is made from
// it.
struct Op {
  std::string name;
  // Whether only passes add it, so that users can neither see nor call it.
  bool internal = false;
  std::string summary;
  std::vector<Param> params;
  size_t result_count = 1;
  std::string result;  // The rule for its shape and dtype, in words.
  std::string errors;  // Those not implied by the above.

  // Words for `shapejit run`, and what that prints.
  struct Example {
    std::vector<std::string> arguments;
    std::string output;
  } example;

  // What a kernel's report of bad data means. In the message, $0 is the value
  // and $1 the limit; $f is the value as the bits of a double.
  struct FaultMeaning {
    absl::StatusCode kind = kInternalError;
    std::string message;
  } fault;

  // An eager call compiles in the last dim of the first tensor, up to this
  // size.
  int64_t max_compiled_last_dim = 0;
  // How a result that the library allocates follows the inputs, if the run asks
  // for that or `always_keeps_layout`. By default it is contiguous.
  LayoutRule result_layout = nullptr;
  bool always_keeps_layout = false;

  // Serves symbolic and concrete shapes alike.
  std::function<absl::Status(const Call&, Inference&)> infer;
  // Called only after `infer` has succeeded.
  std::function<absl::StatusOr<Launcher>(const Call&, Lowering&)> lower;

  // The one result, in terms of other operators. It stands in for `infer` or
  // `lower` if that is missing, and for `lower` where `has_kernel` is false.
  std::function<absl::StatusOr<Argument>(const Call&, Definition&)> define;
  bool (*has_kernel)(const Call&, const Target&) = nullptr;

  // For an elementwise operator, which can then be fused.
  std::function<absl::StatusOr<Element>(const Call&)> element;
  // Whether `lower` reads the first tensor only through Lowering::Prologue, and
  // writes the one result only through Lowering::Epilogue.
  bool takes_prologue = false;
  bool takes_epilogue = false;
  // For an operator whose result may be its input's memory, seen another way.
  // Nothing if this call must copy.
  std::function<std::optional<IndexMap>(const Call&, const TensorType& result)>
      index_map;

  // For profiles: how many operations a run on these tensors does. By default,
  // one for each element of the larger of the first input and the result.
  double (*operations)(const Call& call, absl::Span<const TensorView> inputs,
                       const TensorView& result) = nullptr;
  // Whether it touches only the part of its first tensor that indices name.
  bool is_indexed = false;

  // As in "fmod(input, other)".
  std::string Signature() const;
};

// A constant of this type, in any file under ops/, adds operators. `define`
// is not called before an operator is first looked up.
class OpRegistration {
 public:
  explicit OpRegistration(std::vector<Op> (*define)()) noexcept;

 private:
  friend const std::vector<Op>& RegisteredOps();

  std::vector<Op> (*define_)();
  const OpRegistration* next_;
};

// Those that are not internal, sorted by name.
absl::Span<const Op> AllOps();
absl::StatusOr<const Op*> FindOp(absl::string_view name);
// Finds internal ones too.
absl::StatusOr<const Op*> FindAnyOp(absl::string_view name);

// The Fault::source under which an operator's kernels report.
uint32_t FaultSource(const Op& op);
// The error that a record stands for; OK if it holds no fault.
absl::Status ToStatus(const kernel::Fault& fault);

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_OP_H_
