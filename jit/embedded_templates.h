// The headers under templates/, which the build copies into the library.

#ifndef SHAPEJIT_JIT_EMBEDDED_TEMPLATES_H_
#define SHAPEJIT_JIT_EMBEDDED_TEMPLATES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace sj {

struct Template {
  absl::string_view path;  // Relative to templates/.
  absl::string_view text;
  absl::string_view digest;    // Of the text.
  absl::string_view includes;  // Paths, each followed by a space.
};

// Defined by the file that cmake/EmbedTemplates.cmake generates.
absl::Span<const Template> EmbeddedTemplates();

// The templates at `paths` and all that they include, each once.
absl::StatusOr<std::vector<const Template*>> TemplatesUsedBy(
    absl::Span<const std::string> paths);

}  // namespace sj

#endif  // SHAPEJIT_JIT_EMBEDDED_TEMPLATES_H_
