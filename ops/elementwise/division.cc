// div and fmod.

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/numeric/int128.h"
#include "ops/elementwise/table.h"
#include "templates/common/integer_division.h"

namespace sj {
namespace {

using Rule = ElementwiseRow::Rule;

// Has the element multiply in place of dividing, as
// templates/common/integer_division.h explains.
absl::Status DivideByScalar(const Call& call, Element& element) {
  const bool is_wide = element.operand_dtype == DType::kI64;
  const DType dtype = is_wide ? DType::kI64 : DType::kI32;
  SJ_ASSIGN_OR_RETURN(const Operand divisor,
                      call.TensorOrScalar("other", dtype));
  const uint64_t magnitude = kernel::UnsignedMagnitude<int64_t>(
      is_wide ? static_cast<int64_t>(divisor.scalar)
              : static_cast<int32_t>(divisor.scalar));
  // 0 is refused when it is run, and needs the same kernel as any other.
  const uint64_t usable = magnitude == 0 ? 1 : magnitude;
  const uint64_t shift = std::bit_width(usable) - 1;
  const auto multiplier = static_cast<uint64_t>(
      ((absl::uint128{1} << (8 * SizeOf(dtype) + shift)) - 1) / usable);

  element.function = {"common/integer_division.h",
                      element.function.name + "ByScalar", /*cost=*/2};
  element.operand_dtype = dtype;
  element.inputs.back() = divisor;
  for (const uint64_t scalar : {multiplier, shift}) {
    element.inputs.push_back({.type = {.dtype = dtype}, .scalar = scalar});
  }
  return absl::OkStatus();
}

absl::StatusOr<Element> ChooseDivider(const ElementwiseRow& row,
                                      const Call& call) {
  SJ_ASSIGN_OR_RETURN(Element element, row.ElementOf(call));
  if (kFloatDTypes.Contains(element.operand_dtype)) return element;
  const Operand divisor = element.inputs.back();
  if (!divisor.is_scalar() || divisor.scalar == 0) {
    element.checks = {{divisor, "IsZero", FaultSource(call.op())}};
  }
  if (divisor.is_scalar()) SJ_RETURN_IF_ERROR(DivideByScalar(call, element));
  return element;
}

absl::StatusOr<Element> ChooseQuotient(const ElementwiseRow& row,
                                       const Call& call) {
  if (!call.Has("rounding_mode")) return row.ElementOf(call);
  const bool floors = call.Choice("rounding_mode") == "floor";
  ElementwiseRow rounding = row;
  rounding.rule = Rule::kArithmetic;
  rounding.dtypes = kNumberDTypes;
  rounding.function = {"common/quotient.h",
                       floors ? "FlooredQuotient" : "TruncatedQuotient",
                       /*cost=*/floors ? 4 : 2, /*has_try=*/true};
  return ChooseDivider(rounding, call);
}

Param RoundingMode() {
  return {.name = "rounding_mode",
          .kind = Param::Kind::kChoice,
          .choices = {"trunc", "floor"},
          .fallback = None(),
          .keyword_only = true,
          .doc =
              "Rounds the quotient toward zero, or down as Python's // does. "
              "Integers then keep their dtype, and two bools are refused."};
}

std::vector<Op> Define() {
  std::vector<Op> ops = MakeOps({
      {.name = "div",
       .summary = "input / other.",
       .attributes = {RoundingMode()},
       .rule = Rule::kFloat,
       .function = {"common/arithmetic.h", "Quotient"},
       .choose = ChooseQuotient,
       .example = {{"i32:[7,-7]", "2", "rounding_mode=floor"}, "i32:[3,-4]"}},
      {.name = "fmod",
       .summary = "The remainder of input / other, with the sign of input, as "
                  "C's fmod gives it: exact for every finite pair. A zero "
                  "divisor gives NaN for floats.",
       .rule = Rule::kPromoted,
       .dtypes = kNumberDTypes,
       .function = {"common/fmod.h", "Fmod", /*cost=*/2, /*has_try=*/true},
       .choose = ChooseDivider,
       .example = {{"f32:[5.5,-5.5,6]", "2"}, "f32:[1.5,-1.5,0]"}},
  });
  for (Op& op : ops) {
    op.errors += " So is a divisor of 0 for an integer result.";
    op.fault = {kValueError, "integer division by zero: other holds 0"};
  }
  return ops;
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
