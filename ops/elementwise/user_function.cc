// The operator `elementwise`, whose function is a C++ expression of the user's.

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/digest.h"
#include "base/text.h"
#include "jit/kernel_spec.h"
#include "ops/elementwise/table.h"

namespace sj {
namespace {

constexpr size_t kMaxSourceBytes = 4096;
constexpr absl::string_view kInputNames = "abcd";

// Refuses what would run on into the code around it, where the compiler's
// errors would say nothing about the cause. This is no barrier to malice.
absl::Status CheckSource(absl::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    return Error(kValueError, "source has ", source.size(),
                 " bytes, and the limit is ", kMaxSourceBytes);
  }
  const auto refuse = [source](const auto&... reason) {
    return Error(kValueError, "source ", Quote(source),
                 " must be one expression, but ", reason...);
  };
  const auto character = [source](size_t i) {
    return absl::StrCat(Quote(source.substr(i, 1)), " at byte ", i + 1);
  };
  if (absl::StripAsciiWhitespace(source).empty()) return refuse("is empty");
  if (absl::StrContains(source, "//") || absl::StrContains(source, "/*")) {
    return refuse("has a comment");
  }
  constexpr absl::string_view kOpening = "([{";
  constexpr absl::string_view kClosing = ")]}";
  std::vector<size_t> open;
  for (size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (absl::StrContains(kOpening, c)) {
      open.push_back(i);
    } else if (absl::StrContains(kClosing, c)) {
      if (open.empty() ||
          kOpening.find(source[open.back()]) != kClosing.find(c)) {
        return refuse(character(i), " closes nothing");
      }
      open.pop_back();
    } else if (!(absl::ascii_isgraph(c) || absl::ascii_isspace(c)) ||
               absl::StrContains(open.empty() ? "#\\\"';," : "#\\\"'", c)) {
      return refuse("has ", character(i));
    }
  }
  if (open.empty()) return absl::OkStatus();
  return refuse(character(open.back()), " is not closed");
}

// The source on one short line.
std::string Abridge(absl::string_view source) {
  constexpr size_t kMaxShown = 40;
  std::string line(source);
  absl::RemoveExtraAsciiWhitespace(&line);
  if (line.size() > kMaxShown)
    line.replace(kMaxShown, std::string::npos, "...");
  return Quote(line);
}

// Neither a template nor of a deduced type, so that a mistake in the source is
// reported where it is, with no trail of instantiations.
MapFunction MakeFunction(absl::string_view source, const Element& element) {
  std::vector<std::string> parameters;
  for (const char name : kInputNames.substr(0, element.inputs.size())) {
    parameters.push_back(std::string("[[maybe_unused]] T ") + name);
  }
  const absl::string_view result = KernelTypeName(element.result_dtype);
  const std::string members = absl::StrCat(
      "  using T = Wide<", KernelTypeName(element.operand_dtype), ">;\n",
      "  static SJ_INLINE Wide<", result, "> Apply(",
      absl::StrJoin(parameters, ", "), ") {\n",
      "#line 1 \"source\"\n    const auto value = (\n", "#line 1 \"source\"\n",
      source, "\n);\n", "#line 1 \"source\"\n    return Finish<", result,
      ">(value);\n", "#line 1 \"kernel\"\n  }\n");
  const std::string name = "Source" + Digest::Of({members}).ToHex();
  return {.header = "common/user.h",
          .name = "user::" + name,
          .cost = 2,
          .definition = absl::StrCat("namespace user {\nstruct ", name, " {\n",
                                     members, "};\n}"),
          .label = Abridge(source)};
}

absl::StatusOr<Element> ElementOf(const Call& call) {
  const absl::Span<const Operand> tensors = call.Tensors("tensors");
  if (tensors.empty() || tensors.size() > kInputNames.size()) {
    return Error(kValueError, "elementwise: there are ", tensors.size(),
                 " tensors, but must be 1 to ", kInputNames.size());
  }
  const std::string& source = call.Choice("source");
  SJ_RETURN_IF_ERROR(Annotate("elementwise", CheckSource(source)));
  DType promoted = DType::kBool;
  for (const Operand& tensor : tensors)
    promoted = Promote(promoted, tensor.type.dtype);
  Element element = {
      .inputs = {tensors.begin(), tensors.end()},
      .operand_dtype = promoted,
      .result_dtype = call.DTypeNamedBy("dtype").value_or(promoted)};
  element.function = MakeFunction(source, element);
  return element;
}

std::vector<Op> Define() {
  return {CompleteElementwise({
      .name = "elementwise",
      .summary = "A function of your own, for each element. The source is "
                 "trusted code: it is compiled and run in this process, and "
                 "nothing keeps it from crashing or hanging, as an integer "
                 "division by zero may. Never make it from untrusted input.",
      .params = {{.name = "tensors",
                  .kind = Param::Kind::kTensorList,
                  .doc = "One to four, which the source calls a, b, c and d. "
                         "They are promoted to one dtype, and have the type T: "
                         "float for f16, bf16 and f32, double for f64, int32_t "
                         "and the like for integers, and uint8_t for bool."},
                 {.name = "source",
                  .kind = Param::Kind::kText,
                  .doc = absl::StrCat(
                      "One C++17 expression of at most ", kMaxSourceBytes,
                      " bytes, with no comments, quotes or directives. On "
                      "every device it can call abs, erf, exp, floor, fma, "
                      "isnan, log, max, min, pow, sqrt and tanh. As in C++, "
                      "0.5 is a double; T(0.5) is faster.")},
                 {.name = "dtype",
                  .kind = Param::Kind::kDType,
                  .fallback = None(),
                  .keyword_only = true,
                  .doc =
                      "What the source's value is converted to, as by cast."}},
      .result = "The shape that the tensors broadcast to. The dtype is dtype, "
                "or else the one that they promote to; an output may have "
                "another of the same kind or a higher one.",
      .errors = "A source that is too long or not one expression is a value "
                "error. One that does not compile is a compile error, with the "
                "line and column in the source.",
      .example = {{"f32:[3,5]", "f32:[4,12]", "source=sqrt(a*a+b*b)"},
                  "f32:[5,13]"},
      .element = ElementOf,
  })};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
