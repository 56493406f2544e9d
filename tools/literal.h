// Small tensors written as text: a dtype, a colon and nested JSON lists, as in
// "f32:[[1,2],[3,4]]" or "i64:7". Floats may also be "nan", "inf" and "-inf",
// in quotes.

#ifndef SHAPEJIT_TOOLS_LITERAL_H_
#define SHAPEJIT_TOOLS_LITERAL_H_

#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "tools/host_array.h"

namespace sj {

// Whether the text starts with a dtype and a colon.
bool IsLiteral(absl::string_view text);

absl::StatusOr<HostArray> ParseLiteral(absl::string_view text);

std::string FormatLiteral(const HostArray& array);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_LITERAL_H_
