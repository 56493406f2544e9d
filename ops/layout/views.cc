// reshape, transpose, slice and expand. Within a program they copy nothing; a
// result that needs memory of its own is a copy of the view.

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/index_map.h"
#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/core/result_layout.h"
#include "ops/engines/dense.h"
#include "ops/engines/map/map.h"
#include "shape/broadcast.h"
#include "shape/quotient.h"

namespace sj {
namespace {

const TensorType& InputType(const Call& call) {
  return call.Tensor("input").type;
}

bool IsOne(const Dim& size) { return Eq(size, 1).IsProved(); }

// 1 if `value` is positive, and otherwise 0.
Dim IsPositive(const Dim& value) { return Min(Max(value, 0), 1); }

// The map that changes nothing.
IndexMap WholeOf(int rank) {
  IndexMap map;
  for (int d = 0; d < rank; ++d) map.dims.push_back({d, 1});
  return map;
}

absl::Status RequireSize(Inference& inference, size_t d, const Dim& size) {
  return inference.Require(Le(0, size), "shape dim ", d, " (", size,
                           ") must not be negative");
}

absl::Status InferReshape(const Call& call, Inference& inference) {
  const TensorType& input = InputType(call);
  Shape shape = call.Dims("shape");
  Shape given;
  Dim* open = nullptr;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d].constant() == -1 && open == nullptr) {
      open = &shape[d];
      continue;
    }
    SJ_RETURN_IF_ERROR(RequireSize(inference, d, shape[d]));
    given.push_back(shape[d]);
  }
  if (open != nullptr) {
    const std::optional<Dim> rest = QuotientOfProducts(input.shape, given);
    if (!rest) {
      return inference.Refuse(kShapeError,
                              "-1 cannot be worked out beside sizes "
                              "whose product is ",
                              Product(given));
    }
    *open = *rest;
  }
  SJ_RETURN_IF_ERROR(inference.AddOutput({input.dtype, shape}));
  return inference.Require(Eq(Product(shape), input.Count()),
                           "the shape must hold the input's ", input.Count(),
                           " elements, but ", TensorType{input.dtype, shape},
                           " holds ", Product(shape));
}

// A strided input can only have its dims split, since that needs nothing of its
// strides.
std::optional<IndexMap> MapOfReshape(const Call& call,
                                     const TensorType& result) {
  const Operand& input = call.Tensor("input");
  IndexMap map = {.dims = std::vector<IndexMap::Move>(result.rank()),
                  .keeps_contiguity = true};
  int along = input.strided ? input.type.rank() - 1 : IndexMap::kFlat;
  Dim steps = 1;
  for (int d = result.rank() - 1; d >= 0; --d) {
    while (along > 0 && Eq(steps, input.type.shape[along]).IsProved()) {
      --along;
      steps = 1;
    }
    map.dims[d] = {along, steps};
    steps = steps * result.shape[d];
  }
  if (along == IndexMap::kFlat) return map;
  const absl::Span<const Dim> unused =
      absl::MakeConstSpan(input.type.shape).first(along);
  if (!std::ranges::all_of(unused, IsOne)) return std::nullopt;
  return map;
}

// For each of the result's dims, the input's.
std::vector<int64_t> Permutation(const Call& call) {
  const int rank = InputType(call).rank();
  std::vector<int64_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (call.Has("dims")) order = call.Ints("dims");
  for (int64_t& d : order) d += d < 0 ? rank : 0;
  return order;
}

absl::Status InferTranspose(const Call& call, Inference& inference) {
  const TensorType& input = InputType(call);
  const std::vector<int64_t> order = Permutation(call);
  std::vector<int64_t> all(input.rank());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all)) {
    return inference.Refuse(kValueError, "dims (", ToString(call["dims"]),
                            ") must name each of the input's ", input.rank(),
                            " dims once");
  }
  TensorType result = {.dtype = input.dtype};
  for (const int64_t d : order) result.shape.push_back(input.shape[d]);
  return inference.AddOutput(std::move(result));
}

std::optional<IndexMap> MapOfTranspose(const Call& call,
                                       const TensorType& /*result*/) {
  IndexMap map;
  std::vector<int64_t> moving;
  for (const int64_t d : Permutation(call)) {
    map.dims.push_back({static_cast<int>(d), 1});
    if (!IsOne(InputType(call).shape[d])) moving.push_back(d);
  }
  map.keeps_contiguity = std::ranges::is_sorted(moving);
  return map;
}

struct Stretch {
  int dim;
  int64_t step;
  Dim first;  // Within the dim, unless the count is 0.
  Dim count;
};

// The position that `name` stands for, which may be outside the dim.
Dim Position(const Call& call, absl::string_view name, const Dim& size,
             const Dim& fallback) {
  if (!call.Has(name)) return fallback;
  const Dim given = call.Dims(name).front();
  // The extreme integers are how engines say "as far as it goes".
  if (given.constant() == kUnbounded) return size;
  if (given.overflowed() || given.constant() == -kUnbounded) return -1;
  return given + IsPositive(given * -1) * size;
}

// How many positions from `low` up to `high` lie within the dim. In this form
// the size mostly appears once, so that slices of slices stay simple.
Dim CountWithin(const Dim& low, const Dim& high, const Dim& size) {
  Dim span = high - low;
  if (span.overflowed()) span = high.offset() > low.offset() ? high : 0;
  return Max(Min(Min(span, high), Min(size - low, size)), 0);
}

Stretch StretchOf(const Call& call) {
  const int dim = WrapAxis(call.Int("dim"), InputType(call).rank());
  const Dim& size = InputType(call).shape[dim];
  const int64_t step = std::max(call.Int("step"), -kUnbounded);
  const Dim start = Position(call, "start", size, step > 0 ? 0 : size - 1);
  const Dim end = Position(call, "end", size, step > 0 ? size : -1);
  if (step > 0) {
    return {dim, step, Max(start, 0),
            CeilDiv(CountWithin(start, end, size), step)};
  }
  return {dim, step, Min(start, size - 1),
          CeilDiv(CountWithin(end + 1, start + 1, size), -step)};
}

absl::Status InferSlice(const Call& call, Inference& inference) {
  TensorType result = InputType(call);
  SJ_RETURN_IF_ERROR(inference.Axis("dim", result.rank()).status());
  if (call.Int("step") == 0) {
    return inference.Refuse(kValueError, "step must not be 0");
  }
  for (const char* name : {"start", "end"}) {
    if (call.Has(name) && call.Dims(name).size() != 1) {
      return inference.Refuse(kValueError, name, " must be one position");
    }
  }
  const Stretch stretch = StretchOf(call);
  result.shape[stretch.dim] = stretch.count;
  return inference.AddOutput(std::move(result));
}

std::optional<IndexMap> MapOfSlice(const Call& call, const TensorType& result) {
  const auto [dim, step, first, count] = StretchOf(call);
  IndexMap map = WholeOf(result.rank());
  map.first = {dim, first};
  map.dims[dim].steps = step;
  map.keeps_contiguity =
      step == 1 &&
      (Eq(count, InputType(call).shape[dim]).IsProved() ||
       std::all_of(result.shape.begin(), result.shape.begin() + dim, IsOne));
  return map;
}

absl::Status InferExpand(const Call& call, Inference& inference) {
  const TensorType& input = InputType(call);
  Shape shape = call.Dims("shape");
  if (shape.size() < input.shape.size()) {
    return inference.Refuse(kShapeError, "shape has ", shape.size(),
                            " dims but must have at least ", input.rank());
  }
  const size_t added = shape.size() - input.rank();
  for (size_t d = 0; d < shape.size(); ++d) {
    if (d >= added && shape[d].constant() == -1)
      shape[d] = input.shape[d - added];
    SJ_RETURN_IF_ERROR(RequireSize(inference, d, shape[d]));
    if (d < added) continue;
    const Dim& size = input.shape[d - added];
    SJ_RETURN_IF_ERROR(inference.Require(
        ExpandsTo(size, shape[d]), "input dim ", d - added, " (", size,
        ") must be 1, or equal shape dim ", d, " (", shape[d], ")"));
  }
  return inference.AddOutput({input.dtype, std::move(shape)});
}

std::optional<IndexMap> MapOfExpand(const Call& call,
                                    const TensorType& result) {
  const TensorType& input = InputType(call);
  IndexMap map = {
      .dims = std::vector<IndexMap::Move>(result.rank() - input.rank(),
                                          {IndexMap::kFlat, 0}),
      .keeps_contiguity = Eq(input.Count(), result.Count()).IsProved()};
  for (int d = 0; d < input.rank(); ++d) {
    map.dims.push_back({d, IsPositive(input.shape[d] - 1)});
  }
  return map;
}

// Writes the output in order, by write(launch, a view of it in the input's
// shape).
template <typename Write>
Launcher WriteInOrder(const Operand& input, Lowering& lowering, Write write) {
  return [input, output = Dense(lowering, lowering.output()),
          write = std::move(write)](Launch& launch) {
    TensorView to = launch[input];
    to.data = output.View(launch).data;
    to.strides = nullptr;
    SJ_RETURN_IF_ERROR(write(launch, to));
    return output.Store(launch);
  };
}

absl::StatusOr<Launcher> LowerCopy(const Call& call, Lowering& lowering) {
  const Operand& input = call.Tensor("input");
  if (const Expression chain = lowering.Prologue(input); chain.cost() > 0) {
    return WriteInOrder(
        input, lowering,
        std::bind_front(&ChainWriter::Run,
                        ChainWriter(lowering, chain, input.type)));
  }
  const std::optional<IndexMap> map =
      call.op().index_map(call, lowering.output().type);
  if (!map) {
    return WriteInOrder(input, lowering,
                        [input, copier = Copier(lowering, input.type.dtype)](
                            Launch& launch, const TensorView& to) {
                          return copier.Run(launch, launch[input], to);
                        });
  }
  std::vector<SizeId> sizes;
  for (const Dim& steps : map->Steps())
    sizes.push_back(lowering.AddSize(steps));
  return [input, sizes, output = lowering.output(), mapper = IndexMapper(*map),
          copier = Copier(lowering, input.type.dtype)](Launch& launch) {
    std::array<int64_t, kMaxRank + 1> steps;
    std::ranges::transform(sizes, steps.begin(),
                           [&](SizeId size) { return launch[size]; });
    DimArray strides;
    TensorView from = launch[output];
    mapper.Point(launch[input], steps.data(), strides.data(), from);
    return copier.Run(launch, from, launch[output]);
  };
}

std::vector<Op> Define() {
  const Param input = {.name = "input", .kind = Param::Kind::kTensor};
  const std::string symbolic =
      " In a program it may be a text over the named dims, as in ";
  const std::string is_view =
      " The dtype is the input's. Within a program the result is a view, but "
      "an output of a program or of an eager call is a copy.";
  const auto position = [&](const char* name, const std::string& doc) {
    return Param{.name = name,
                 .kind = Param::Kind::kDims,
                 .fallback = None(),
                 .doc = doc + symbolic + "\"n-1\"."};
  };
  return {
      {.name = "reshape",
       .summary = "The input's elements, in row-major order, in another shape.",
       .params =
           {input,
            {.name = "shape",
             .kind = Param::Kind::kDims,
             .doc = "One size may be -1, for what the others leave, if each "
                    "named one among those is a factor of the input's dims." +
                    symbolic + "\"b*n,12,-1\"."}},
       .result = "That shape, which must hold as many elements." + is_view +
                 " Merging dims of a tensor that may be strided copies too.",
       .example = {{"i32:[1,2,3,4]", "shape=2,-1"}, "i32:[[1,2],[3,4]]"},
       .infer = InferReshape,
       .lower = LowerCopy,
       .takes_prologue = true,
       .index_map = MapOfReshape},
      {.name = "transpose",
       .summary = "The input with its dims in another order.",
       .params = {input,
                  {.name = "dims",
                   .kind = Param::Kind::kInts,
                   .fallback = None(),
                   .doc = "For each dim of the result, that of the input. By "
                          "default they are reversed."}},
       .result = "The input's sizes, in that order." + is_view,
       .example = {{"i32:[[1,2],[3,4]]"}, "i32:[[1,3],[2,4]]"},
       .infer = InferTranspose,
       .lower = LowerCopy,
       .index_map = MapOfTranspose},
      {.name = "slice",
       .summary =
           "The part of one dim that start:end:step means in Python. "
           "Negative positions count from the end, and those outside the "
           "dim are clamped.",
       .params = {input,
                  {.name = "dim", .kind = Param::Kind::kInt},
                  position("start", "The first position."),
                  position("end", "The first position that is left out."),
                  {.name = "step",
                   .kind = Param::Kind::kInt,
                   .fallback = int64_t{1},
                   .doc = "Not 0. It may be negative."}},
       .result = "The input's shape, with that dim shortened." + is_view,
       .example = {{"i32:[1,2,3,4]", "dim=0", "start=1", "step=2"},
                   "i32:[2,4]"},
       .result_layout = FollowInputs,
       .infer = InferSlice,
       .lower = LowerCopy,
       .index_map = MapOfSlice},
      {.name = "expand",
       .summary = "The input, repeated along its dims of size 1 and along new "
                  "leading dims.",
       .params = {input,
                  {.name = "shape",
                   .kind = Param::Kind::kDims,
                   .doc = "-1 keeps a size of the input." + symbolic +
                          "\"b,-1\"."}},
       .result = "That shape." + is_view,
       .example = {{"i32:[1,2]", "shape=2,-1"}, "i32:[[1,2],[1,2]]"},
       .infer = InferExpand,
       .lower = LowerCopy,
       .index_map = MapOfExpand},
  };
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
