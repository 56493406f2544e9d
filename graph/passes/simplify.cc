// Removes work that changes no bit of a result: common subexpressions, dead
// nodes, idle casts, views and concats, and views of views. It also keeps
// constants narrow, by moving or dropping the casts that widen them.

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "graph/uses.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// Equal for calls that compute the same.
class CallKey {
 public:
  using Sizes = std::map<Dim, int64_t, FormLess>;

  CallKey(const Node& node, absl::Span<const ValueId> inputs, Sizes& sizes)
      : op_(&node.op()) {
    for (const Param& param : op_->params) {
      const Argument& argument = node.call()[param.name];
      const absl::Span<const Operand> tensors = node.call().Tensors(param.name);
      words_.push_back(std::ssize(tensors));
      for (const Operand& tensor : tensors)
        words_.push_back(inputs[tensor.index]);
      if (param.TakesSizes() && node.call().Has(param.name)) {
        const Shape dims = node.call().Dims(param.name);
        words_.push_back(-1 - std::ssize(dims));
        for (const Dim& dim : dims) {
          words_.push_back(sizes.try_emplace(dim, sizes.size()).first->second);
        }
      } else {
        words_.push_back(static_cast<int64_t>(argument.index()));
        std::visit([this](const auto& held) { Add(held); }, argument);
      }
    }
  }

  friend auto operator<=>(const CallKey&, const CallKey&) = default;

 private:
  template <typename T>
  void Add(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      // By bits, which tell 0 from -0.
      words_.push_back(std::bit_cast<int64_t>(value));
    } else if constexpr (std::is_integral_v<T>) {
      words_.push_back(static_cast<int64_t>(value));
    } else if constexpr (requires { value.begin(); }) {
      words_.push_back(std::ssize(value));
      for (const auto& item : value) Add(item);
    }
  }

  const Op* op_;
  std::vector<int64_t> words_;
};

// Whether the call widens these tensors itself, to just what it did the others.
bool ComputesTheSame(const Node& node, absl::Span<const TensorType> types,
                     const SymbolTable& symbols) {
  const Op& op = node.op();
  if (op.name == "matmul") {
    return Promote(types[0].dtype, types[1].dtype) ==
               node.inferred().outputs.front().dtype &&
           types[0].dtype != DType::kBool && types[1].dtype != DType::kBool;
  }
  if (!op.element) return false;
  const auto call = Call::Bind(op, node.call().Arguments(), types, {}, symbols);
  if (!call.ok()) return false;
  const absl::StatusOr<Element> after = op.element(*call);
  const Element before = op.element(node.call()).value();
  return after.ok() && after->function.name == before.function.name &&
         after->operand_dtype == before.operand_dtype &&
         after->result_dtype == before.result_dtype;
}

class Simplifier {
 public:
  explicit Simplifier(const Program& source)
      : source_(source), uses_(source), rewriter_(source) {}

  absl::StatusOr<Program> Run() && {
    for (const Node& node : source_.nodes()) Visit(node);
    return std::move(rewriter_).FinishWithoutDeadNodes();
  }

 private:
  const Program& built() const { return rewriter_.program(); }

  void Visit(const Node& node) {
    // Each measured size is a symbol of its own.
    if (node.inferred().measured || node.call().out_dtype()) {
      return rewriter_.Keep(node);
    }
    std::vector<ValueId> inputs = rewriter_.InputsOf(node);
    const auto [earlier, is_new] =
        seen_.try_emplace(CallKey(node, inputs, sizes_), &node);
    if (!is_new) {
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        rewriter_.Replace(node.outputs[i],
                          rewriter_[earlier->second->outputs[i]]);
      }
      return;
    }
    std::optional<ValueId> simpler;
    if (node.op().name == "cast") {
      simpler = SimplifyCast(node, inputs.front());
    } else if (node.op().name == "concat") {
      simpler = SimplifyConcat(node, inputs);
    } else if (node.op().index_map) {
      simpler = SimplifyView(node, inputs.front());
    }
    if (!simpler) simpler = KeepConstantsNarrow(node, std::move(inputs));
    simpler ? rewriter_.Replace(node.result(), *simpler) : rewriter_.Keep(node);
  }

  // An output needs a kernel anyway, and this one may work in place.
  bool MayBecome(const Node& node, ValueId value) const {
    return IsProvedSame(source_.type(node.result()), built().type(value)) &&
           (!uses_.is_output(node.result()) ||
            built().producer(value) != nullptr);
  }

  std::optional<ValueId> SimplifyCast(const Node& node, ValueId input) {
    const ValueId narrow = Unwidened(built(), input).value_or(input);
    for (const ValueId value : {input, narrow}) {
      if (MayBecome(node, value)) return value;
    }
    // Floats saturate where integers wrap.
    if (narrow == input || KindOf(built().type(narrow).dtype) !=
                               KindOf(built().type(input).dtype)) {
      return std::nullopt;
    }
    return rewriter_.Repeat(node.call(), {narrow});
  }

  // The one tensor, if the others are empty.
  std::optional<ValueId> SimplifyConcat(const Node& node,
                                        absl::Span<const ValueId> inputs) {
    const auto whole = std::ranges::find_if(
        inputs, [&](ValueId input) { return MayBecome(node, input); });
    return whole != inputs.end() ? std::optional(*whole) : std::nullopt;
  }

  // The tensor that a slice takes back out of a concat.
  std::optional<ValueId> PieceOfConcat(const Node& slice, ValueId input) const {
    const Node* const concat = Term(built(), input).From("concat");
    if (concat == nullptr || slice.call().Int("step") != 1) return std::nullopt;
    const TensorType& type = source_.type(slice.result());
    const int dim = WrapAxis(concat->call().Int("dim"), type.rank());
    const IndexMap::Move first =
        slice.op().index_map(slice.call(), type)->first;
    if (first.along != dim) return std::nullopt;
    Dim start = 0;
    for (const ValueId piece : concat->inputs) {
      if (Eq(start, first.steps).IsProved() && MayBecome(slice, piece)) {
        return piece;
      }
      start = start + built().type(piece).shape[dim];
    }
    return std::nullopt;
  }

  std::optional<ValueId> SimplifyView(const Node& node, ValueId input) {
    const std::string& name = node.op().name;
    const Node* const inner = Term(built(), input).From(name);
    const ValueId origin = inner != nullptr ? inner->inputs.front() : input;
    if (name == "transpose") {
      std::vector<int64_t> order = PermutationOf(node);
      if (inner != nullptr) {
        const std::vector<int64_t> first = PermutationOf(*inner);
        for (int64_t& d : order) d = first[d];
      }
      if (std::ranges::is_sorted(order) && MayBecome(node, origin))
        return origin;
      if (inner == nullptr || order.empty()) return std::nullopt;
      return rewriter_.Add(name, {origin}, {{"dims", order}});
    }
    if (name == "slice") {
      const bool is_whole =
          node.call().Int("step") > 0 && MayBecome(node, input);
      return is_whole ? input : PieceOfConcat(node, input);
    }
    // The result's shape says all that a reshape or an expand does.
    if (MayBecome(node, origin)) return origin;
    if (MayBecome(node, input)) return input;
    if (inner == nullptr) return std::nullopt;
    const std::vector<NamedArgument> arguments = {
        {"input", TensorArgument{0}},
        {"shape", SizeArgument(source_.type(node.result()).shape)}};
    // If no size can meet the rules of both, that is for a run to report.
    const auto joined =
        Call::Bind(node.op(), arguments, {built().type(origin)});
    if (!joined.ok() || !Inference::Run(*joined).ok()) return std::nullopt;
    return rewriter_.AddCall(node.op(), arguments, {origin});
  }

  std::optional<ValueId> NarrowConstant(ValueId value) const {
    return built().is_invariant(value) ? Unwidened(built(), value)
                                       : std::nullopt;
  }

  std::optional<ValueId> KeepConstantsNarrow(const Node& node,
                                             std::vector<ValueId> inputs) {
    // A cast after it would write out all the repeats.
    if (node.op().name == "expand") return std::nullopt;
    // What only moves elements can do so before they are widened.
    if (node.op().index_map || node.op().name == "gather") {
      ValueId& table = inputs[node.call().Tensor("input").index];
      const std::optional<ValueId> narrow = NarrowConstant(table);
      if (!narrow) return std::nullopt;
      const std::string dtype(NameOf(built().type(table).dtype));
      table = *narrow;
      return rewriter_.Add("cast", {rewriter_.Repeat(node.call(), inputs)},
                           {{"dtype", dtype}});
    }
    if (!node.op().element && node.op().name != "matmul") return std::nullopt;
    bool changed = false;
    std::vector<TensorType> types;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::optional<ValueId> narrow = NarrowConstant(inputs[i]);
      if (!narrow) continue;
      types.clear();
      for (const ValueId input : inputs) types.push_back(built().type(input));
      types[i] = built().type(*narrow);
      if (!ComputesTheSame(node, types, built().symbols())) continue;
      inputs[i] = *narrow;
      changed = true;
    }
    if (!changed) return std::nullopt;
    return rewriter_.Repeat(node.call(), inputs);
  }

  const Program& source_;
  const Uses uses_;
  Rewriter rewriter_;
  CallKey::Sizes sizes_;
  std::map<CallKey, const Node*> seen_;
};

}  // namespace

absl::StatusOr<Program> Simplify(const Program& program) {
  return Simplifier(program).Run();
}

}  // namespace sj
