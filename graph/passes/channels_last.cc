// Keeps the channels last along whole chains of convolutions and pools.
//
// Each of those is an operator on [N,...,C] between two transposes. A value
// that is such a transpose is called turned here. A node that reads one is
// moved before the transpose where it can be, and so transposes meet and
// cancel.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "ops/engines/window.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

bool HasWindows(const Node& node) {
  const std::string& name = node.op().name;
  return name.ends_with("convolution") || name.ends_with("_pool");
}

// Whether it is a convolution that only multiplies each pixel by a matrix.
bool IsPointwise(const Node& node) {
  if (node.op().name != "convolve") return false;
  const Call& call = node.call();
  const Shape& weight = call.Tensor("weight").type.shape;
  const auto is_plain = [](const Window& window) {
    return window.stride == 1 && Eq(window.taps, 1).IsProved() &&
           Eq(window.before, 0).IsProved() && Eq(window.after, 0).IsProved();
  };
  // A product of narrow floats is rounded before its bias is added.
  return SizeOf(call.Tensor("input").type.dtype) != 2 &&
         call.Int("groups") == 1 && !call.Bool("transposed") &&
         std::ranges::all_of(WindowsOf(call, absl::MakeSpan(weight).subspan(2)),
                             is_plain);
}

class ChannelTurner {
 public:
  ChannelTurner(const Program& source, bool may_reorder_sums)
      : source_(source),
        may_reorder_sums_(may_reorder_sums),
        rewriter_(source) {}

  absl::StatusOr<Program> Run() && {
    for (const Node& node : source_.nodes()) {
      if (node.op().name == "transpose") {
        rewriter_.Replace(
            node.result(),
            Transposed(rewriter_[node.inputs.front()], PermutationOf(node)));
      } else if (may_reorder_sums_ && IsPointwise(node)) {
        rewriter_.Replace(node.result(), AsProduct(node));
      } else if (const std::optional<ValueId> last = InChannelsLast(node);
                 last && StandsFor(*last, node)) {
        rewriter_.Replace(node.result(),
                          Transposed(*last, ToChannelsFirst(RankOf(*last))));
      } else {
        rewriter_.Keep(node);
      }
    }
    return std::move(rewriter_).FinishWithoutDeadNodes();
  }

 private:
  // These take values of the program that is being built.
  const Program& built() const { return rewriter_.program(); }
  int RankOf(ValueId value) const { return built().type(value).rank(); }

  bool IsTurned(ValueId value) const {
    const Node* const node = Term(built(), value).From("transpose");
    return node != nullptr && (RankOf(value) == 3 || RankOf(value) == 4) &&
           PermutationOf(*node) == ToChannelsFirst(RankOf(value));
  }

  ValueId Transposed(ValueId value, std::vector<int64_t> dims) {
    if (const Node* const inner = Term(built(), value).From("transpose")) {
      const std::vector<int64_t> first = PermutationOf(*inner);
      for (int64_t& d : dims) d = first[d];
      value = inner->inputs.front();
    }
    if (std::ranges::is_sorted(dims)) return value;
    return rewriter_.Add("transpose", {value}, {{"dims", std::move(dims)}});
  }

  // The value as it broadcasts to `rank` dims, with the channels last.
  ValueId Last(ValueId value, int rank) {
    Shape shape = built().type(value).shape;
    if (shape.empty()) return value;
    if (std::ssize(shape) < rank) {
      shape.insert(shape.begin(), rank - shape.size(), 1);
      value =
          rewriter_.Add("reshape", {value}, {{"shape", SizeArgument(shape)}});
    }
    return Transposed(value, ToChannelsLast(rank));
  }

  // The node's result with its channels last, if that is the better way to get
  // it.
  std::optional<ValueId> InChannelsLast(const Node& node) {
    const TensorType& type = source_.type(node.result());
    const int rank = type.rank();
    if (node.outputs.size() != 1 || node.inputs.empty() ||
        node.call().out_dtype() || (rank != 3 && rank != 4)) {
      return std::nullopt;
    }
    std::vector<ValueId> inputs = rewriter_.InputsOf(node);
    const std::string& name = node.op().name;
    if (node.op().element || name == "concat") {
      const auto decides = [&](ValueId input) {
        return IsTurned(input) && MayFill(input, type.shape);
      };
      if (std::ranges::none_of(inputs, decides)) return std::nullopt;
      for (ValueId& input : inputs) input = Last(input, rank);
      return name == "concat" ? AlongDims(node, "dim", inputs)
                              : rewriter_.Repeat(node.call(), inputs);
    }
    const Operand* const first =
        node.call().FindTensor(node.op().params.front().name);
    if (first == nullptr || !IsTurned(inputs[first->index]))
      return std::nullopt;
    ValueId& input = inputs[first->index];
    input = Last(input, first->type.rank());
    if (name == "reshape")
      return Reshaped(first->type.shape, type.shape, input);
    if (first->type.rank() != rank) return std::nullopt;
    if (name == "slice") return AlongDims(node, "dim", inputs);
    if (name == "gather") return AlongDims(node, "axis", inputs);
    if (name == "constant_pad") return Padded(node, inputs);
    if (name == "upsample_nearest") {
      return rewriter_.AddCall(*FindAnyOp("upsample_channels_last").value(),
                               node.call().Arguments(), inputs);
    }
    if (!may_reorder_sums_) return std::nullopt;
    if (name == "layer_norm") return InstanceNorm(node, input);
    const bool reduces =
        name == "sum" || name == "mean" || name == "max" || name == "softmax";
    if (!reduces || !node.call().Has("dim")) return std::nullopt;
    return AlongDims(node, "dim", inputs);
  }

  ValueId AsProduct(const Node& pointwise) {
    const Operand& weight = pointwise.call().Tensor("weight");
    std::vector<ValueId> tensors = rewriter_.InputsOf(pointwise);
    const Shape matrix = {weight.type.shape[0], weight.type.shape[1]};
    ValueId& right = tensors[weight.index];
    right = rewriter_.Add(
        "transpose",
        {rewriter_.Add("reshape", {right}, {{"shape", SizeArgument(matrix)}})});
    // The two begin with the same parameters, by other names.
    const bool of_bytes = SizeOf(weight.type.dtype) == 1;
    std::vector<NamedArgument> arguments = pointwise.call().Arguments();
    arguments.resize(of_bytes ? 4 : 2);
    for (NamedArgument& argument : arguments) argument.name.clear();
    return rewriter_.AddCall(
        *FindOp(of_bytes ? "int_matmul" : "matmul").value(), arguments,
        tensors);
  }

  // The same sizes in another order may come out in another form.
  bool StandsFor(ValueId last, const Node& node) const {
    TensorType type = source_.type(node.result());
    type.shape = Permuted(type.shape, ToChannelsLast(type.rank()));
    return IsProvedSame(built().type(last), type);
  }

  // False if it is known to be repeated, as a number for each channel is.
  bool MayFill(ValueId value, const Shape& shape) const {
    return std::ranges::equal(
        built().type(value).shape, shape, [](const Dim& own, const Dim& all) {
          return !Eq(own, 1).IsProved() || Eq(all, 1).IsProved();
        });
  }

  ValueId With(const Node& node, absl::string_view name, Argument value,
               absl::Span<const ValueId> inputs) {
    std::vector<NamedArgument> arguments = node.call().Arguments();
    std::ranges::find(arguments, name, &NamedArgument::name)->value =
        std::move(value);
    return rewriter_.AddCall(node.op(), arguments, inputs);
  }

  // The same call, with the dims that a parameter names where they now are.
  ValueId AlongDims(const Node& node, absl::string_view name,
                    absl::Span<const ValueId> inputs) {
    const int rank = source_.type(node.result()).rank();
    std::vector<int64_t> dims = node.call().Ints(name);
    for (int64_t& d : dims) d = ToChannelsFirst(rank)[WrapAxis(d, rank)];
    return With(node, name,
                dims.size() == 1 ? Argument(dims.front()) : Argument(dims),
                inputs);
  }

  std::optional<ValueId> Reshaped(const Shape& from, const Shape& to,
                                  ValueId input) {
    if (!Eq(from[0], to[0]).IsProved() || !Eq(from[1], to[1]).IsProved())
      return std::nullopt;
    const Shape shape =
        Permuted(to, ToChannelsLast(static_cast<int>(to.size())));
    return rewriter_.Add("reshape", {input}, {{"shape", SizeArgument(shape)}});
  }

  ValueId Padded(const Node& node, absl::Span<const ValueId> inputs) {
    // It lists the dims from the last to the first.
    Shape pad = node.call().Dims("pad");
    pad.resize(2 * source_.type(node.result()).shape.size());
    std::rotate(pad.begin(), pad.end() - 4, pad.end() - 2);
    return With(node, "pad", SizeArgument(pad), inputs);
  }

  // A norm over each channel, whose elements are no longer a row.
  std::optional<ValueId> InstanceNorm(const Node& node, ValueId input) {
    const TensorType& type = source_.type(node.result());
    if (node.inputs.size() > 1 ||
        WrapAxis(node.call().Int("dim"), type.rank()) != 2 ||
        SizeOf(type.dtype) < 4) {
      return std::nullopt;
    }
    std::vector<int64_t> spatial = {1, 2};
    spatial.resize(type.rank() - 2);
    const auto mean = [&](ValueId x) {
      return rewriter_.Add("mean", {x}, {{"dim", spatial}, {"keepdim", true}});
    };
    const ValueId centre = mean(input);
    const ValueId distance = rewriter_.Add("sub", {input, centre});
    const ValueId variance = mean(rewriter_.Add("mul", {distance, distance}));
    const ValueId scale = rewriter_.Add(
        "rsqrt",
        {rewriter_.Add("add", {variance}, {{"other", node.call()["eps"]}})});
    // Spelt apart from the first, the difference is computed twice and never
    // stored.
    const ValueId centred =
        rewriter_.Add("add", {input, rewriter_.Add("neg", {centre})});
    return rewriter_.Add("mul", {centred, scale});
  }

  const Program& source_;
  const bool may_reorder_sums_;
  Rewriter rewriter_;
};

}  // namespace

absl::StatusOr<Program> ChannelsLast(const Program& program,
                                     bool may_reorder_sums) {
  if (std::ranges::none_of(program.nodes(), HasWindows)) return program;
  SJ_ASSIGN_OR_RETURN(const Program defined, DecomposeForAnyTarget(program));
  SJ_ASSIGN_OR_RETURN(const Program turned,
                      ChannelTurner(defined, may_reorder_sums).Run());
  return Simplify(turned);
}

}  // namespace sj
