#ifndef SHAPEJIT_BASE_TEXT_H_
#define SHAPEJIT_BASE_TEXT_H_

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace sj {

// A user's text, made fit for a message: quoted, escaped and cut short.
inline std::string Quote(absl::string_view text) {
  constexpr size_t kMaxShown = 120;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kMaxShown)),
                      text.size() > kMaxShown ? "...'" : "'");
}

}  // namespace sj

#endif  // SHAPEJIT_BASE_TEXT_H_
