#include "graph/manifest/strict_json.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/text.h"

namespace sj {
namespace {

// Reads a text without keeping it, and stops at the first mistake.
class JsonChecker final : public nlohmann::json::json_sax_t {
 public:
  JsonChecker(size_t max_depth, size_t max_entries)
      : max_depth_(max_depth), max_entries_(max_entries) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return EndValue(); }
  bool boolean(bool /*value*/) override { return EndValue(); }
  bool string(std::string& /*value*/) override { return EndValue(); }
  bool binary(binary_t& /*value*/) override { return EndValue(); }
  bool number_integer(int64_t /*value*/) override { return EndValue(); }
  bool number_unsigned(uint64_t value) override {
    return std::in_range<int64_t>(value) ? EndValue() : Refuse(kTooLarge);
  }
  bool number_float(double /*value*/, const std::string& text) override {
    const bool integer = text.find_first_of(".eE") == std::string::npos;
    return integer ? Refuse(kTooLarge) : EndValue();
  }

  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(std::string& name) override {
    open_.back().key = name;
    return open_.back().keys.insert(name).second || Refuse("is given twice");
  }

  bool parse_error(size_t /*offset*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    constexpr absl::string_view kBeforePlace = "parse error at ";
    const absl::string_view what = error.what();
    const size_t start = what.find(kBeforePlace);
    if (start == absl::string_view::npos) return Refuse(kTooLarge);
    // The token that ends the message may be huge, and need not be text.
    const absl::string_view message = what.substr(0, what.find("; last read"))
                                          .substr(start + kBeforePlace.size());
    status_ = Error(kValueError, message,
                    absl::EndsWith(message, "invalid literal")
                        ? "; JSON has no comments, NaN or Infinity, and its "
                          "strings are in double quotes"
                        : "");
    return false;
  }

 private:
  static constexpr absl::string_view kTooLarge = "overflows 64 bits";

  struct Container {
    size_t index = 0;
    std::string key;
    std::set<std::string> keys;  // Empty for a list.
  };

  bool Open() {
    if (open_.size() == max_depth_) {
      return Refuse(absl::StrCat("is nested more than ", max_depth_, " deep"));
    }
    open_.emplace_back();
    return true;
  }

  bool Close() {
    open_.pop_back();
    return EndValue();
  }

  bool EndValue() {
    if (open_.empty() || ++open_.back().index <= max_entries_) return true;
    open_.pop_back();
    return Refuse(absl::StrCat("has more than ", max_entries_, " entries"));
  }

  bool Refuse(absl::string_view problem) {
    std::string place;
    for (const Container& container : open_) {
      if (container.keys.empty()) {
        absl::StrAppend(&place, "[", container.index, "]");
      } else {
        const std::string quoted = Quote(container.key);
        absl::StrAppend(&place, place.empty() ? "" : ".",
                        quoted.substr(1, quoted.size() - 2));
      }
    }
    status_ =
        Error(kValueError, place.empty() ? "the value" : place, " ", problem);
    return false;
  }

  size_t max_depth_;
  size_t max_entries_;
  std::vector<Container> open_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<nlohmann::json> ParseStrictJson(absl::string_view text,
                                               size_t max_depth,
                                               size_t max_entries) {
  // The parser would take it for the end of the text.
  if (const size_t nul = text.find('\0'); nul != absl::string_view::npos) {
    const absl::string_view before = text.substr(0, nul);
    return Error(kValueError, "line ", std::ranges::count(before, '\n') + 1,
                 ", column ", nul - before.rfind('\n'),
                 ": a NUL byte; JSON must be saved as UTF-8");
  }
  JsonChecker checker(max_depth, max_entries);
  nlohmann::json::sax_parse(text, &checker);
  SJ_RETURN_IF_ERROR(checker.status());
  return nlohmann::json::parse(text);
}

absl::Status ExpectKind(const nlohmann::json& value, absl::string_view kind,
                        absl::string_view place) {
  if (value.type_name() == kind) return absl::OkStatus();
  return Error(kValueError, place, " must be a JSON ", kind, "; found ",
               value.type_name());
}

absl::Status ExpectObject(const nlohmann::json& value, absl::string_view place,
                          absl::Span<const std::string> keys, size_t required) {
  SJ_RETURN_IF_ERROR(ExpectKind(value, "object", place));
  for (const auto& item : value.items()) {
    if (std::ranges::count(keys, item.key()) != 0) continue;
    return Error(kValueError, place, " has the unknown key ", Quote(item.key()),
                 "; it takes ",
                 keys.empty() ? "none" : absl::StrJoin(keys, ", "));
  }
  for (const std::string& key : keys.first(required)) {
    if (value.contains(key)) continue;
    return Error(kValueError, place, " lacks the key ", Quote(key));
  }
  return absl::OkStatus();
}

}  // namespace sj
