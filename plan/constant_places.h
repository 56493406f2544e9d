// Finds a program's constants again among the weights of its plan.

#ifndef SHAPEJIT_PLAN_CONSTANT_PLACES_H_
#define SHAPEJIT_PLAN_CONSTANT_PLACES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "graph/program.h"
#include "plan/weights.h"

namespace sj {

struct ConstantPlace {
  enum class Kind : uint8_t {
    kUnused,
    kConsumed,  // Only what was computed from it is held.
    kHeld,
  };

  Kind kind = Kind::kUnused;
  size_t bytes = 0;
  // If it is held: the weight, which of its parts, and the type of that.
  int weight = 0;
  size_t part = 0;
  TensorType whole;
  // With both seen as this many rows, the byte of each row where it starts.
  size_t rows = 1;
  size_t start = 0;
};

// One for each constant that was given. `program` is as the passes left it.
std::vector<ConstantPlace> FindConstants(const Program& program,
                                         absl::Span<const HeldWeight> weights);

// `to` is host memory. A constant that no result depends on reads as zeros.
absl::Status ReadConstant(const ConstantPlace& place,
                          absl::Span<const HeldWeight> weights,
                          absl::Span<std::byte> to);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_CONSTANT_PLACES_H_
