// Integers that depend on the sizes of a run's inputs.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SIZE_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SIZE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shapejit::ort {

// The value of each symbol in one run.
using Bindings = std::map<std::string, int64_t, std::less<>>;

// A polynomial over symbols and calls such as max(n,1), which reads and prints
// the grammar of shapejit's dims. Unlike a dim it may be negative. Arithmetic
// throws Unsupported if it overflows or outgrows that grammar.
class Size {
 public:
  Size(int64_t value = 0);  // NOLINT(google-explicit-constructor)

  // Reads a dim as the library prints it.
  static Size OfDim(std::string_view text);

  std::optional<int64_t> constant() const;
  // False if that is not known.
  bool is_non_negative() const { return non_negative_; }

  std::string ToString() const;
  int64_t Evaluate(const Bindings& bindings) const;

  // Whether the two are equal in every run. False if that is not known.
  friend bool operator==(const Size& a, const Size& b) {
    return a.terms_ == b.terms_;
  }
  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  friend Size operator*(const Size& a, const Size& b);
  friend Size Max(const Size& a, const Size& b);
  // `divisor` is positive.
  friend Size FloorDiv(const Size& a, int64_t divisor);

 private:
  // The texts of symbols and calls, in order.
  using Factors = std::vector<std::string>;

  static Size OfFactor(std::string text, bool non_negative);
  void AddTerm(const Factors& factors, int64_t coefficient);
  bool HasOnlyPositiveTerms() const;

  std::map<Factors, int64_t> terms_;  // No coefficient is 0.
  bool non_negative_ = false;
};

Size Max(const Size& a, const Size& b);
Size FloorDiv(const Size& a, int64_t divisor);

using Sizes = std::vector<Size>;

Size Product(std::span<const Size> sizes);

// As in "batch,seq,12".
std::string Join(std::span<const Size> sizes);

// Reads the dims of a type such as "f32[n,3]".
Sizes DimsOf(std::string_view type);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SIZE_H_
