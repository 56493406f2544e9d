#include "graph/passes/recognize/draft.h"

#include <numeric>
#include <string>
#include <utility>

#include "shape/broadcast.h"

namespace sj {

bool Draft::Fits(Drafted value, const Term& term) const {
  return value && IsProvedSame(TypeOf(*value), term.type());
}

Drafted Draft::Add(absl::string_view op_name, absl::Span<const Drafted> tensors,
                   std::vector<NamedArgument> attributes) {
  for (int i = 0; i < std::ssize(tensors); ++i) {
    attributes.push_back({"", TensorArgument{i}});
  }
  const absl::StatusOr<const Op*> op = FindOp(op_name);
  return op.ok() ? AddCall(**op, attributes, tensors) : std::nullopt;
}

Drafted Draft::Repeat(const Call& call, absl::Span<const Drafted> tensors) {
  return AddCall(call.op(), call.Arguments(), tensors);
}

Drafted Draft::AddCall(const Op& op, absl::Span<const NamedArgument> arguments,
                       absl::Span<const Drafted> tensors) {
  std::vector<ValueId> values;
  std::vector<TensorType> types;
  for (const Drafted& tensor : tensors) {
    if (!tensor) return std::nullopt;
    values.push_back(*tensor);
    types.push_back(TypeOf(*tensor));
  }
  const absl::StatusOr<Call> call =
      Call::Bind(op, arguments, types, {}, rewriter_.program().symbols());
  if (!call.ok() || !Inference::Run(*call).ok()) return std::nullopt;
  return rewriter_.AddCall(op, arguments, values);
}

Drafted Draft::Reshape(Drafted value, const Shape& shape) {
  if (!value || IsProvedSame(TypeOf(*value).shape, shape)) return value;
  return Add("reshape", {value}, {{"shape", SizeArgument(shape)}});
}

Drafted Draft::Expand(Drafted value, const Shape& shape) {
  if (!value || IsProvedSame(TypeOf(*value).shape, shape)) return value;
  return Add("expand", {value}, {{"shape", SizeArgument(shape)}});
}

Drafted Draft::Cast(Drafted value, DType dtype) {
  if (!value || TypeOf(*value).dtype == dtype) return value;
  return Add("cast", {value}, {{"dtype", std::string(NameOf(dtype))}});
}

Drafted Draft::SwapDims(Drafted value, int dim) {
  if (!value) return value;
  std::vector<int64_t> order(TypeOf(*value).rank());
  std::iota(order.begin(), order.end(), 0);
  const int first = WrapAxis(dim, TypeOf(*value).rank());
  std::swap(order[first], order[first + 1]);
  return Add("transpose", {value}, {{"dims", std::move(order)}});
}

Shape PaddedTo(int rank, Shape shape) {
  shape.insert(shape.begin(), rank - shape.size(), Dim(1));
  return shape;
}

}  // namespace sj
