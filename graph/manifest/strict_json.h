#ifndef SHAPEJIT_GRAPH_MANIFEST_STRICT_JSON_H_
#define SHAPEJIT_GRAPH_MANIFEST_STRICT_JSON_H_

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace sj {

// Also refuses what would be misread in silence: a key that is given twice, an
// integer that is not an int64_t, and a NUL byte. An error starts with a line
// and column, or with a place such as kernels[2].inputs[0]. The limits hold for
// each list and object, and are checked before any value is built.
absl::StatusOr<nlohmann::json> ParseStrictJson(absl::string_view text,
                                               size_t max_depth,
                                               size_t max_entries);

// `kind` is as JSON names it: "array", "string" and so on.
absl::Status ExpectKind(const nlohmann::json& value, absl::string_view kind,
                        absl::string_view place);

// The first `required` of `keys` must be there, and no others may be.
absl::Status ExpectObject(const nlohmann::json& value, absl::string_view place,
                          absl::Span<const std::string> keys, size_t required);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_MANIFEST_STRICT_JSON_H_
