#ifndef SHAPEJIT_OPS_CORE_CALL_H_
#define SHAPEJIT_OPS_CORE_CALL_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/argument.h"
#include "ops/core/op.h"
#include "ops/core/operand.h"
#include "shape/guard.h"
#include "shape/parser.h"
#include "shape/tensor_type.h"

namespace sj {

// Joins the arguments that are named for an operator's list of tensors into
// one. The command line and manifests pass a list's items one by one.
absl::Status GatherTensorList(const Op& op,
                              std::vector<NamedArgument>& arguments);

// An operator with arguments that fit its parameters.
class Call {
 public:
  // A positional tensor goes to the next parameter that takes one, and any
  // other positional argument to the next parameter; parameters that are given
  // by name, or can only be, are passed over.
  static absl::StatusOr<Call> Bind(const Op& op,
                                   absl::Span<const NamedArgument> arguments,
                                   absl::Span<const TensorType> tensors,
                                   std::optional<DType> out_dtype = {},
                                   const SymbolTable& symbols = {});

  // The argument for each parameter, whose kind has not been looked at.
  static absl::StatusOr<std::vector<NamedArgument>> NameArguments(
      const Op& op, absl::Span<const NamedArgument> arguments);

  // The part of Bind that does not depend on the tensors' types.
  static absl::Status CheckSignature(const Op& op,
                                     absl::Span<const NamedArgument> arguments);

  const Op& op() const { return *op_; }
  absl::Span<const Operand> inputs() const { return inputs_; }
  void MarkStrided(int input) { inputs_[input].strided = true; }

  // The dtype of the tensor that an eager caller gave for the result.
  std::optional<DType> out_dtype() const { return out_dtype_; }

  // `name` is one of the operator's parameters, of the matching kind.
  const Argument& operator[](absl::string_view name) const;
  bool Has(absl::string_view name) const;
  int64_t Int(absl::string_view name) const;
  double Number(absl::string_view name) const;
  // A single number counts as a list of one.
  std::vector<int64_t> Ints(absl::string_view name) const;
  std::vector<double> Floats(absl::string_view name) const;
  // For a parameter that TakesSizes().
  Shape Dims(absl::string_view name) const;
  Dim Size(absl::string_view name) const { return Dims(name).front(); }
  bool Bool(absl::string_view name) const;
  // Also for a text.
  const std::string& Choice(absl::string_view name) const;
  std::optional<DType> DTypeNamedBy(absl::string_view name) const;
  const Operand& Tensor(absl::string_view name) const;
  // Those of a list, the one of a tensor, and none of anything else.
  absl::Span<const Operand> Tensors(absl::string_view name) const;
  // Null for anything but a tensor.
  const Operand* FindTensor(absl::string_view name) const;
  // The tensor that a prologue may compute, or null.
  const Operand* PrologueInput() const {
    return op_->takes_prologue ? FindTensor(op_->params.front().name) : nullptr;
  }
  // Whether an argument depends on a symbol.
  bool HasUnknownSize() const;
  // A scalar is converted to `scalar_dtype`; a tensor keeps its own.
  absl::StatusOr<Operand> TensorOrScalar(absl::string_view name,
                                         DType scalar_dtype) const;

  // The arguments, all by name, that bind to the same call again.
  std::vector<NamedArgument> Arguments() const;

  // The operator and its tensors, for messages.
  Subject Describe() const;

 private:
  explicit Call(const Op& op) : op_(&op) {}

  const Op* op_;
  std::vector<Argument> arguments_;    // One for each parameter.
  std::map<std::string, Shape> dims_;  // Those that were given as text.
  std::vector<Operand> inputs_;
  std::optional<DType> out_dtype_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_CALL_H_
