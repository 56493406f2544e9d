#ifndef SHAPEJIT_TOOLS_STRICT_JSON_H_
#define SHAPEJIT_TOOLS_STRICT_JSON_H_

#include <nlohmann/json_fwd.hpp>

#include "absl/strings/string_view.h"
#include "base/status.h"

namespace sj {

// Also refuses what would be misread in silence: a key that is given twice, an
// integer that is not an int64_t, and a NUL byte. An error starts with a line
// and column, or with a place such as kernels[2].inputs[0].
absl::StatusOr<nlohmann::json> ParseStrictJson(absl::string_view text,
                                               size_t max_depth);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_STRICT_JSON_H_
