#include "ops/core/documentation.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace sj {
namespace {

constexpr size_t kLineWidth = 80;

// Lines after the first start with `indent`.
std::string Wrap(absl::string_view text, absl::string_view indent = "") {
  std::string wrapped;
  size_t line_start = 0;
  for (const absl::string_view word :
       absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (wrapped.size() - line_start + word.size() >= kLineWidth) {
      line_start = wrapped.size() + 1;
      absl::StrAppend(&wrapped, "\n", indent);
    } else if (!wrapped.empty()) {
      wrapped += ' ';
    }
    absl::StrAppend(&wrapped, word);
  }
  return wrapped + "\n";
}

std::string DescribeParam(const Param& param) {
  std::string text = absl::StrCat("- `", param.name, "`: ", param.Accepts());
  if (param.TakesTensor() || param.kind == Param::Kind::kDType) {
    absl::StrAppend(&text, " (", param.dtypes.ToString(), ")");
  }
  if (param.is_size) text += ", which in a program may depend on its sizes";
  return Wrap(absl::StrCat(text, ". ", param.doc), "  ");
}

// As a shell must be given it.
std::string ShellWord(const std::string& word) {
  const bool plain = std::ranges::all_of(word, [](unsigned char c) {
    return absl::ascii_isalnum(c) ||
           absl::StrContains("+,-./:=_", static_cast<char>(c));
  });
  if (plain && !word.empty()) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

std::string DescribeExample(const Op& op) {
  std::string text = "    $ shapejit run " + op.name;
  for (const std::string& word : op.example.arguments) {
    absl::StrAppend(&text, " ", ShellWord(word));
  }
  for (const absl::string_view line : absl::StrSplit(op.example.output, '\n')) {
    absl::StrAppend(&text, "\n    ", line);
  }
  return text + "\n";
}

}  // namespace

std::string ListOperators() {
  std::string text;
  for (const Op& op : AllOps()) absl::StrAppend(&text, op.Signature(), "\n");
  return text;
}

std::string DescribeOperator(const Op& op) {
  std::string text = absl::StrCat("## ", op.name, "\n\n    ", op.Signature(),
                                  "\n\n", Wrap(op.summary), "\n");
  for (const Param& param : op.params) text += DescribeParam(param);
  absl::StrAppend(&text, "\n", Wrap("Result: " + op.result), "\n");
  if (!op.errors.empty())
    absl::StrAppend(&text, Wrap("Errors: " + op.errors), "\n");
  return text + DescribeExample(op);
}

std::string DescribeAllOperators() {
  std::string text;
  for (const Op& op : AllOps()) {
    absl::StrAppend(&text, text.empty() ? "" : "\n", DescribeOperator(op));
  }
  return text;
}

}  // namespace sj
