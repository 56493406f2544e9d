#include "jit/embedded_templates.h"

#include <algorithm>

#include "absl/strings/str_split.h"

namespace sj {

absl::StatusOr<std::vector<const Template*>> TemplatesUsedBy(
    absl::Span<const std::string> paths) {
  const absl::Span<const Template> all = EmbeddedTemplates();
  std::vector<absl::string_view> pending(paths.begin(), paths.end());
  std::vector<const Template*> used;
  while (!pending.empty()) {
    const absl::string_view path = pending.back();
    pending.pop_back();
    const auto* found = std::ranges::find(all, path, &Template::path);
    if (found == all.end()) {
      return Error(kInternalError, "there is no template ", path);
    }
    if (std::ranges::find(used, found) != used.end()) continue;
    used.push_back(found);
    for (const absl::string_view include :
         absl::StrSplit(found->includes, ' ', absl::SkipEmpty())) {
      pending.push_back(include);
    }
  }
  return used;
}

}  // namespace sj
