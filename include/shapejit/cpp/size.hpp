// Integers that may depend on a program's symbols.

#ifndef SHAPEJIT_CPP_SIZE_HPP_
#define SHAPEJIT_CPP_SIZE_HPP_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "shapejit/cpp/error.hpp"
#include "shapejit/shapejit.h"

namespace shapejit {

// A number, a dim of a program's value, a size input, or arithmetic on those.
// It goes wherever an operator takes a size, or a tensor or scalar. It counts
// as a use of its program, which one thread at a time may make.
class Size {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a number is a size.
  Size(int64_t number = 0) : size_{0, number} {}

  std::optional<int64_t> number() const {
    return size_.unknown == 0 ? std::optional(size_.number) : std::nullopt;
  }

  // The least and the most that it can be, as sj_program_get_size gives them.
  std::pair<int64_t, int64_t> Bounds() const {
    std::pair bounds = {size_.number, size_.number};
    if (number()) return bounds;
    detail::Check(sj_program_get_size(program_.get(), size_, &bounds.first,
                                      &bounds.second, nullptr));
    return bounds;
  }

  // As in "2*n+1".
  std::string ToString() const {
    if (number()) return std::to_string(size_.number);
    const char* text = nullptr;
    detail::Check(
        sj_program_get_size(program_.get(), size_, nullptr, nullptr, &text));
    return text;
  }

  // The sum of SJ_LESS, SJ_EQUAL and SJ_GREATER, less those that are ruled out.
  int32_t PossibleOrders(const Size& other) const {
    if (number() && other.number()) {
      return size_.number < other.size_.number    ? SJ_LESS
             : size_.number == other.size_.number ? SJ_EQUAL
                                                  : SJ_GREATER;
    }
    int32_t orders = 0;
    detail::Check(sj_program_compare_sizes(ProgramWith(other).get(), size_,
                                           other.size_, &orders));
    return orders;
  }

  friend Size operator+(const Size& a, const Size& b) {
    return a.Combine(SJ_SIZE_ADD, b);
  }
  friend Size operator-(const Size& a, const Size& b) {
    return a.Combine(SJ_SIZE_SUBTRACT, b);
  }
  friend Size operator*(const Size& a, const Size& b) {
    return a.Combine(SJ_SIZE_MULTIPLY, b);
  }
  // These two round down, unlike / and % on integers.
  friend Size FloorDiv(const Size& a, const Size& b) {
    return a.Combine(SJ_SIZE_DIVIDE, b);
  }
  friend Size FloorMod(const Size& a, const Size& b) {
    return a.Combine(SJ_SIZE_REMAINDER, b);
  }
  friend Size Min(const Size& a, const Size& b) {
    return a.Combine(SJ_SIZE_MIN, b);
  }
  friend Size Max(const Size& a, const Size& b) {
    return a.Combine(SJ_SIZE_MAX, b);
  }

  sj_size get() const { return size_; }

 private:
  friend class Program;

  Size(std::shared_ptr<sj_program> program, sj_size size)
      : program_(size.unknown != 0 ? std::move(program) : nullptr),
        size_(size) {}

  // Numbers belong to no program, so any will do for them.
  std::shared_ptr<sj_program> ProgramWith(const Size& other) const {
    if (program_ != nullptr) return program_;
    if (other.program_ != nullptr) return other.program_;
    return detail::Make(sj_program_destroy, sj_program_create);
  }

  Size Combine(sj_size_operation operation, const Size& other) const {
    std::shared_ptr<sj_program> program = ProgramWith(other);
    sj_size result{};
    detail::Check(sj_program_combine_sizes(program.get(), operation, size_,
                                           other.size_, &result));
    return {std::move(program), result};
  }

  std::shared_ptr<sj_program> program_;  // Null for a number.
  sj_size size_;
};

}  // namespace shapejit

#endif  // SHAPEJIT_CPP_SIZE_HPP_
