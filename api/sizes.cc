// A program's sizes, and arithmetic on them.

#include <algorithm>
#include <optional>

#include "api/convert.h"
#include "api/handles.h"
#include "shape/condition.h"
#include "shape/parser.h"
#include "shape/quotient.h"

namespace sj {
namespace {

sj_size ToCSize(sj_program& handle, const Dim& size) {
  if (const std::optional<int64_t> number = size.constant())
    return {0, *number};
  const auto [found, is_new] =
      handle.size_numbers.emplace(size, handle.sizes.size());
  if (is_new) handle.sizes.push_back(size);
  return {handle.tag + found->second, 0};
}

absl::StatusOr<Dim> DivideSizes(const Dim& left, const Dim& right) {
  if (const int64_t divisor = right.constant().value_or(0); divisor != 0) {
    return divisor > 0 ? FloorDiv(left, divisor)
                       : FloorDiv(left * -1, -divisor);
  }
  if (right.constant()) return Error(kValueError, "a size is divided by 0");
  if (const std::optional<Dim> quotient = QuotientOfProducts({left}, {right})) {
    return *quotient;
  }
  return Error(kValueError, "the size ", left.ToString(),
               " cannot be divided by ", right.ToString(),
               ", which is not a number and not a factor of it");
}

absl::StatusOr<Dim> CombineSizes(int32_t operation, const Dim& left,
                                 const Dim& right) {
  switch (operation) {
    case SJ_SIZE_ADD:
      return left + right;
    case SJ_SIZE_SUBTRACT:
      return left - right;
    case SJ_SIZE_MULTIPLY:
      return left * right;
    case SJ_SIZE_DIVIDE:
      return DivideSizes(left, right);
    case SJ_SIZE_REMAINDER: {
      SJ_ASSIGN_OR_RETURN(const Dim quotient, DivideSizes(left, right));
      return left - quotient * right;
    }
    case SJ_SIZE_MIN:
      return Min(left, right);
    case SJ_SIZE_MAX:
      return Max(left, right);
    default:
      return Error(kValueError, operation, " is not an sj_size_operation");
  }
}

int32_t PossibleOrders(const Dim& left, const Dim& right) {
  const auto unless_false = [](const Condition& condition, int32_t order) {
    return condition.truth() == Truth::kFalse ? 0 : order;
  };
  return unless_false(Lt(left, right), SJ_LESS) +
         unless_false(Eq(left, right), SJ_EQUAL) +
         unless_false(Lt(right, left), SJ_GREATER);
}

absl::StatusOr<Condition> ConditionOf(const Dim& left, int32_t orders,
                                      const Dim& right) {
  switch (orders) {
    case SJ_LESS:
      return Lt(left, right);
    case SJ_LESS + SJ_EQUAL:
      return Le(left, right);
    case SJ_EQUAL:
      return Eq(left, right);
    case SJ_LESS + SJ_GREATER:
      return Ne(left, right);
    case SJ_GREATER + SJ_EQUAL:
      return Le(right, left);
    case SJ_GREATER:
      return Lt(right, left);
    default:
      return Error(kValueError, "orders (", orders,
                   ") must be one or two of SJ_LESS, SJ_EQUAL and SJ_GREATER");
  }
}

}  // namespace

absl::StatusOr<Dim> ToDim(const sj_program& handle, sj_size size) {
  if (size.unknown == 0) {
    if (size.number >= -kUnbounded) return Dim(size.number);
    return Error(kShapeError, "a size must not be less than ", -kUnbounded);
  }
  if (size.unknown < handle.tag ||
      size.unknown - handle.tag >= std::ssize(handle.sizes)) {
    return Error(kValueError, "the program has no size ", size.unknown,
                 "; is it another program's?");
  }
  return handle.sizes[size.unknown - handle.tag];
}

}  // namespace sj

sj_error* sj_program_add_size_input(sj_program* program, const char* symbol,
                                    sj_size* size) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(symbol);
    SJ_REQUIRE_POINTER(size);
    SJ_ASSIGN_OR_RETURN(const sj::Dim dim,
                        program->program.AddSizeInput(symbol));
    *size = sj::ToCSize(*program, dim);
    return absl::OkStatus();
  });
}

sj_error* sj_program_get_dim(sj_program* program, sj_value value, int32_t dim,
                             sj_size* size) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(size);
    SJ_ASSIGN_OR_RETURN(const sj::ValueId id, sj::ToValueId(*program, value));
    const sj::TensorType& type = program->program.type(id);
    if (dim < 0 || dim >= type.rank()) {
      return sj::Error(sj::kIndexError, type.ToString(), " has no dim ", dim);
    }
    *size = sj::ToCSize(*program, type.shape[dim]);
    return absl::OkStatus();
  });
}

sj_error* sj_program_combine_sizes(sj_program* program, int32_t operation,
                                   sj_size left, sj_size right,
                                   sj_size* result) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(result);
    SJ_ASSIGN_OR_RETURN(const sj::Dim a, sj::ToDim(*program, left));
    SJ_ASSIGN_OR_RETURN(const sj::Dim b, sj::ToDim(*program, right));
    SJ_ASSIGN_OR_RETURN(const sj::Dim size, sj::CombineSizes(operation, a, b));
    if (size.overflowed())
      return sj::Error(sj::kShapeError, "a size overflows 64 bits");
    SJ_RETURN_IF_ERROR(sj::Annotate("a size", sj::CheckComplexity(size)));
    *result = sj::ToCSize(*program, size);
    return absl::OkStatus();
  });
}

sj_error* sj_program_get_size(sj_program* program, sj_size size, int64_t* least,
                              int64_t* most, const char** text) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_ASSIGN_OR_RETURN(const sj::Dim dim, sj::ToDim(*program, size));
    if (least != nullptr) *least = dim.range().min;
    if (most != nullptr) *most = dim.range().max;
    if (text != nullptr) {
      *text = program->size_texts.insert(dim.ToString()).first->c_str();
    }
    return absl::OkStatus();
  });
}

sj_error* sj_program_evaluate_size(const sj_program* program, sj_size size,
                                   const sj_size* symbols,
                                   const int64_t* values, size_t count,
                                   int64_t* value) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(value);
    SJ_RETURN_IF_ERROR(sj::CheckList("symbols", symbols, count));
    SJ_RETURN_IF_ERROR(sj::CheckList("values", values, count));
    sj::Bindings bindings;
    for (size_t i = 0; i < count; ++i) {
      SJ_ASSIGN_OR_RETURN(const sj::Dim symbol,
                          sj::ToDim(*program, symbols[i]));
      if (symbol.symbol() == nullptr || values[i] < 0) {
        return sj::Error(sj::kValueError, symbol.ToString(),
                         " is not a symbol that can be ", values[i]);
      }
      bindings[symbol.symbol()->id] = values[i];
    }
    SJ_ASSIGN_OR_RETURN(const sj::Dim dim, sj::ToDim(*program, size));
    const sj::Dim bound = dim.Bind(bindings);
    if (bound.overflowed())
      return sj::Error(sj::kShapeError, "a size overflows 64 bits");
    if (!bound.constant()) {
      return sj::Error(sj::kValueError, dim.ToString(),
                       " depends on a symbol that has no value");
    }
    *value = bound.offset();
    return absl::OkStatus();
  });
}

sj_error* sj_program_compare_sizes(const sj_program* program, sj_size left,
                                   sj_size right, int32_t* orders) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(orders);
    SJ_ASSIGN_OR_RETURN(const sj::Dim a, sj::ToDim(*program, left));
    SJ_ASSIGN_OR_RETURN(const sj::Dim b, sj::ToDim(*program, right));
    *orders = sj::PossibleOrders(a, b);
    return absl::OkStatus();
  });
}

sj_error* sj_program_require(sj_program* program, sj_size left, int32_t orders,
                             sj_size right, const char* rule) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(program);
    SJ_REQUIRE_POINTER(rule);
    SJ_ASSIGN_OR_RETURN(const sj::Dim a, sj::ToDim(*program, left));
    SJ_ASSIGN_OR_RETURN(const sj::Dim b, sj::ToDim(*program, right));
    SJ_ASSIGN_OR_RETURN(const sj::Condition condition,
                        sj::ConditionOf(a, orders, b));
    const size_t count = program->program.requirements().size();
    SJ_RETURN_IF_ERROR(program->program.Require(condition, rule, a, b));
    sj::ListGuards(*program, program->program.requirements().subspan(count));
    return absl::OkStatus();
  });
}
