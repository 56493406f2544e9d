// What `shapejit check` runs.

#ifndef SHAPEJIT_TOOLS_CHECK_CASES_H_
#define SHAPEJIT_TOOLS_CHECK_CASES_H_

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "graph/program.h"

namespace sj {

struct CheckCase {
  absl::string_view name;
  // Each is an operator and its words, as for `shapejit infer`. A type is a new
  // input, and $ is the result of the step before.
  std::vector<absl::string_view> steps;
  // Inputs of i32 and i64 are below this.
  int64_t index_limit = 1;

  absl::StatusOr<Program> ToProgram() const;
};

// Between them they reach each family of GPU kernels and each fast path, at
// sizes that leave remainders.
absl::Span<const CheckCase> CasesToCompare();
// Too large for any cache. All but the last are bound by memory.
absl::Span<const CheckCase> CasesToTime();

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_CHECK_CASES_H_
