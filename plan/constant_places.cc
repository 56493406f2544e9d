#include "plan/constant_places.h"

#include <algorithm>
#include <memory>
#include <set>
#include <variant>

namespace sj {
namespace {

using PlaceKind = ConstantPlace::Kind;

// Marks the given constants that a recipe reads, directly or through others.
void MarkConsumed(const Program& program, const Constant::Derived& derived,
                  std::set<const Program*>& seen,
                  std::vector<ConstantPlace>& places) {
  std::vector<const Constant::Derived*> pending = {&derived};
  while (!pending.empty()) {
    const Constant::Derived& next = *pending.back();
    pending.pop_back();
    if (!seen.insert(next.recipe.get()).second) continue;
    for (const int source : *next.sources) {
      const auto& origin = program.constants()[source].origin;
      if (const auto* given = std::get_if<Constant::Given>(&origin)) {
        PlaceKind& kind = places[given->owner].kind;
        if (kind == PlaceKind::kUnused) kind = PlaceKind::kConsumed;
      } else {
        pending.push_back(&std::get<Constant::Derived>(origin));
      }
    }
  }
}

// Places the given constants that a weight only joins.
void PlaceParts(const Program& program, const Constant::Derived& derived,
                int weight, size_t held_part,
                std::vector<ConstantPlace>& places) {
  const Program& recipe = *derived.recipe;
  const Node* node = recipe.producer(recipe.outputs()[derived.output].value);
  if (node == nullptr || node->op().name != "concat") return;
  const TensorType& whole = recipe.type(node->result());
  const int64_t dim = node->call().Int("dim");
  size_t rows = 1;
  for (int d = 0; d < (dim < 0 ? dim + whole.rank() : dim); ++d) {
    rows *= whole.shape[d].offset();
  }
  if (rows == 0) return;
  const absl::Span<const ValueId> inputs = recipe.inputs();
  size_t start = 0;
  for (const ValueId part : node->inputs) {
    const TensorType& type = recipe.type(part);
    const auto input = std::ranges::find(inputs, part);
    const Constant::Given* given = nullptr;
    if (input != inputs.end() && type.dtype == whole.dtype) {
      const int source = (*derived.sources)[input - inputs.begin()];
      given = std::get_if<Constant::Given>(&program.constants()[source].origin);
    }
    if (given != nullptr) {
      ConstantPlace& place = places[given->owner];
      place = {
          PlaceKind::kHeld, place.bytes, weight, held_part, whole, rows, start};
    }
    start += type.Count().offset() / rows * SizeOf(whole.dtype);
  }
}

}  // namespace

std::vector<ConstantPlace> FindConstants(const Program& program,
                                         absl::Span<const HeldWeight> weights) {
  std::vector<ConstantPlace> places;
  // Passes add their own constants after those that were given.
  for (const Constant& constant : program.constants()) {
    const auto* given = std::get_if<Constant::Given>(&constant.origin);
    if (given == nullptr || given->owner != std::ssize(places)) break;
    places.emplace_back().bytes = program.type(constant.value).Bytes().offset();
  }
  std::set<const Program*> seen;
  for (int weight = 0; weight < std::ssize(weights); ++weight) {
    const std::vector<int>& parts = weights[weight].constants;
    for (size_t part = 0; part < parts.size(); ++part) {
      const Constant& constant = program.constants()[parts[part]];
      if (const auto* given = std::get_if<Constant::Given>(&constant.origin)) {
        ConstantPlace& place = places[given->owner];
        place = {PlaceKind::kHeld, place.bytes, weight, part,
                 program.type(constant.value)};
      } else {
        const auto& derived = std::get<Constant::Derived>(constant.origin);
        MarkConsumed(program, derived, seen, places);
        PlaceParts(program, derived, weight, part, places);
      }
    }
  }
  return places;
}

absl::Status ReadConstant(const ConstantPlace& place,
                          absl::Span<const HeldWeight> weights,
                          absl::Span<std::byte> to) {
  if (to.size() != place.bytes) {
    return Error(kValueError, "it has ", place.bytes, " bytes, not ",
                 to.size());
  }
  if (place.kind == PlaceKind::kUnused || to.empty()) {
    std::ranges::fill(to, std::byte{0});
    return absl::OkStatus();
  }
  if (place.kind == PlaceKind::kConsumed) {
    return Error(kValueError, "the plan holds only what was computed from it");
  }
  const HeldWeight& held = weights[place.weight];
  const size_t whole_bytes = place.whole.Bytes().offset();
  if (whole_bytes == to.size())
    return ReadWeight(held, place.part, place.whole, to.data());
  const auto whole = std::make_unique_for_overwrite<std::byte[]>(whole_bytes);
  SJ_RETURN_IF_ERROR(ReadWeight(held, place.part, place.whole, whole.get()));
  const size_t row_bytes = to.size() / place.rows;
  for (size_t row = 0; row < place.rows; ++row) {
    std::copy_n(&whole[row * (whole_bytes / place.rows) + place.start],
                row_bytes, &to[row * row_bytes]);
  }
  return absl::OkStatus();
}

}  // namespace sj
