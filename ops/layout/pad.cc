// pad, and the internal operator for its constant mode. The other modes are
// gathers.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/definition.h"
#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/map/map.h"

namespace sj {
namespace {

struct Margins {
  Dim before;
  Dim after;
};

// For each of the input's dims.
std::vector<Margins> MarginsOf(const Call& call) {
  const Shape sizes = call.Dims("pad");
  std::vector<Margins> margins(call.Tensor("input").type.rank());
  for (size_t i = 0; i < sizes.size(); i += 2) {
    margins[margins.size() - 1 - i / 2] = {sizes[i], sizes[i + 1]};
  }
  return margins;
}

absl::StatusOr<Operand> ValueOf(const Call& call) {
  return call.TensorOrScalar("value", call.Tensor("input").type.dtype);
}

absl::Status InferAs(bool is_constant, const Call& call, Inference& inference) {
  TensorType result = call.Tensor("input").type;
  const size_t count = call.Dims("pad").size();
  if (count % 2 != 0 || count > 2 * result.shape.size()) {
    return inference.Refuse(kValueError, "pad (", ToString(call["pad"]),
                            ") must have two numbers for each of at most ",
                            result.rank(), " dims");
  }
  SJ_ASSIGN_OR_RETURN(const Operand value, ValueOf(call));
  if (value.type.rank() > 0)
    return inference.Refuse(kShapeError, "value must have no dims");
  int d = 0;
  for (const auto& [before, after] : MarginsOf(call)) {
    Dim& size = result.shape[d];
    const Dim kept = size + Min(before, 0) + Min(after, 0);
    SJ_RETURN_IF_ERROR(
        inference.Require(Le(0, kept), "input dim ", d, " (", size,
                          ") must be as long as what is cut from it"));
    if (!is_constant) {
      SJ_RETURN_IF_ERROR(inference.Require(
          Le(1, size) | Le(Max(before, after), 0), "input dim ", d, " (", size,
          ") must have an element to pad with"));
    }
    size = size + before + after;
    ++d;
  }
  return inference.AddOutput(std::move(result));
}

// For each position of a padded dim, that of the input.
absl::StatusOr<Argument> SourcesOf(const std::string& mode, const Dim& size,
                                   const Margins& margins,
                                   Definition& definition) {
  const auto number = [&](const Dim& value) {
    return definition.Apply("from_size", {SizeArgument(value)});
  };
  // A whole number of turns makes a circle's positions positive.
  const Dim shift = mode == "circular" ? Max(margins.before, 0) * size : 0;
  SJ_ASSIGN_OR_RETURN(
      Argument places,
      definition.Apply("arange", {SizeArgument(shift - margins.before),
                                  SizeArgument(shift + size + margins.after)}));
  if (mode == "replicate") {
    SJ_ASSIGN_OR_RETURN(const Argument last, number(size - 1));
    return definition.Apply("clamp", {places, int64_t{0}, last});
  }
  SJ_ASSIGN_OR_RETURN(
      const Argument period,
      number(Max(mode == "circular" ? size : (size - 1) * 2, 1)));
  SJ_ASSIGN_OR_RETURN(places, definition.Apply("abs", {places}));
  SJ_ASSIGN_OR_RETURN(places, definition.Apply("fmod", {places, period}));
  if (mode == "circular") return places;
  SJ_ASSIGN_OR_RETURN(const Argument mirrored,
                      definition.Apply("sub", {period, places}));
  return definition.Apply("minimum", {places, mirrored});
}

absl::StatusOr<Argument> ByMode(const Call& call, Definition& definition) {
  const std::string& mode = call.Choice("mode");
  const std::vector<Margins> all = MarginsOf(call);
  const auto is_none = [](const Margins& margins) {
    return Eq(margins.before, 0).IsProved() && Eq(margins.after, 0).IsProved();
  };
  if (mode == "constant" || std::ranges::all_of(all, is_none)) {
    return definition.Apply("constant_pad",
                            {call["input"], call["pad"], call["value"]});
  }
  Argument result = call["input"];
  for (int64_t d = 0; d < std::ssize(all); ++d) {
    if (is_none(all[d])) continue;
    const Dim& size = call.Tensor("input").type.shape[d];
    SJ_ASSIGN_OR_RETURN(Argument sources,
                        SourcesOf(mode, size, all[d], definition));
    // arange does not know that this length is never negative.
    const Shape length = {size + all[d].before + all[d].after};
    SJ_ASSIGN_OR_RETURN(
        sources, definition.Apply("reshape", {sources, SizeArgument(length)}));
    SJ_ASSIGN_OR_RETURN(result,
                        definition.Apply("gather", {result, sources, d}));
  }
  return result;
}

// Fills the margins of one dim after another, and copies the input into what is
// left.
class ConstantPad {
 public:
  ConstantPad(const Call& call, Operand value, Lowering& lowering)
      : input_(call.Tensor("input")),
        value_(std::move(value)),
        output_(lowering.output()),
        copier_(lowering, input_.type.dtype),
        filler_(lowering, {lowering.Template("map.h"), {"Map"}},
                {"common/functors.h", "Cast"}, {value_}, value_.type.dtype,
                input_.type.dtype,
                {{.type = {.dtype = input_.type.dtype}, .strided = true}}) {
    for (const auto& [before, after] : MarginsOf(call)) {
      margins_.emplace_back(lowering.AddSize(before), lowering.AddSize(after));
    }
  }

  absl::Status operator()(Launch& launch) const {
    if (launch[output_].count == 0) return absl::OkStatus();
    Box from(launch[input_]);
    Box to(launch[output_]);
    for (int d = 0; d < std::ssize(margins_); ++d) {
      const int64_t before = launch[margins_[d].first];
      const int64_t after = launch[margins_[d].second];
      from.Trim(d, std::max<int64_t>(-before, 0), std::max<int64_t>(-after, 0));
      const int64_t front = std::max<int64_t>(before, 0);
      const int64_t back = std::max<int64_t>(after, 0);
      SJ_RETURN_IF_ERROR(Fill(launch, Box(to).Trim(d, 0, to.sizes[d] - front)));
      SJ_RETURN_IF_ERROR(Fill(launch, Box(to).Trim(d, to.sizes[d] - back, 0)));
      to.Trim(d, front, back);
    }
    const TensorView inside = to.View();
    return inside.count > 0 ? copier_.Run(launch, from.View(), inside)
                            : absl::OkStatus();
  }

 private:
  // A part of a tensor.
  struct Box {
    explicit Box(const TensorView& tensor)
        : whole(&tensor), strides(tensor.Strides()) {
      std::ranges::copy(tensor.shape(), sizes.begin());
    }

    Box& Trim(int dim, int64_t front, int64_t back) {
      offset += front * strides[dim];
      sizes[dim] -= front + back;
      return *this;
    }

    // It lasts as long as this does.
    TensorView View() const {
      TensorView view = *whole;
      view.sizes = sizes.data();
      view.strides = view.rank > 0 ? strides.data() : nullptr;
      view.count = 1;
      for (const int64_t size : view.shape()) view.count *= size;
      if (view.count > 0) view.data += offset * SizeOf(view.dtype);
      return view;
    }

    const TensorView* whole;
    DimArray sizes = {};
    DimArray strides;
    int64_t offset = 0;
  };

  absl::Status Fill(Launch& launch, const Box& box) const {
    const TensorView margin = box.View();
    if (margin.count == 0) return absl::OkStatus();
    return filler_.Run(launch, {&launch[value_], 1}, {&margin, 1},
                       /*skip=*/nullptr);
  }

  Operand input_;
  Operand value_;
  Operand output_;
  Copier copier_;
  MapKernel filler_;
  std::vector<std::pair<SizeId, SizeId>> margins_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const Param input = {.name = "input", .kind = Kind::kTensor};
  const Param pad = {
      .name = "pad",
      .kind = Kind::kInts,
      .is_size = true,
      .doc =
          "How much to add before and after the last dim, then the one before "
          "it, and so on. A negative number cuts."};
  const Param value = {
      .name = "value",
      .kind = Kind::kTensorOrScalar,
      .fallback = int64_t{0},
      .doc = "For the mode constant. A tensor has no dims, and is cast."};
  return {
      {.name = "pad",
       .summary = "Adds elements at the ends of some dims.",
       .params =
           {input,
            pad,
            {.name = "mode",
             .kind = Kind::kChoice,
             .choices = {"constant", "reflect", "replicate", "circular"},
             .fallback = std::string("constant"),
             .doc =
                 "The others mirror the input without its end, repeat its end, "
                 "and go round to its other end, as often as it takes."},
            value},
       .result = "The dtype of input, and its shape with pad added.",
       .errors = "To cut more than a dim has is a shape error. So is to pad an "
                 "empty dim, unless the mode is constant.",
       .example = {{"i32:[1,2,3]", "pad=2,1", "mode=reflect"},
                   "i32:[3,2,1,2,3,2]"},
       .infer =
           [](const Call& call, Inference& inference) {
             return InferAs(call.Choice("mode") == "constant", call, inference);
           },
       .define = ByMode},
      {.name = "constant_pad",
       .internal = true,
       .summary = "pad in the mode constant.",
       .params = {input, pad, value},
       .infer =
           [](const Call& call, Inference& inference) {
             return InferAs(/*is_constant=*/true, call, inference);
           },
       .lower = [](const Call& call,
                   Lowering& lowering) -> absl::StatusOr<Launcher> {
         SJ_ASSIGN_OR_RETURN(Operand fill, ValueOf(call));
         return ConstantPad(call, std::move(fill), lowering);
       }}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
