// The inputs of a partition's program, and what it assumes about their sizes.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_INPUTS_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_INPUTS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/hints.h"
#include "integrations/onnxruntime/sizes.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

// A size that the library has no expression for, such as a quotient of two that
// vary. Each run works it out from other sizes. It is never negative.
struct Formula {
  using Bindings = std::vector<std::pair<Size, int64_t>>;

  int64_t Evaluate(const Program& program, const Bindings& bindings) const;

  Sizes operands;
  std::function<int64_t(const std::vector<int64_t>& operands)> function;
};

// What a run gives the program: a tensor that the partition is passed, one of
// its elements, or a formula's value.
struct PassedInput {
  std::string name;
  // If it is set, this element is a size input, or else must be the guess's
  // number.
  std::optional<size_t> element;
  Guess guess;
  std::optional<Formula> formula;
  Sizes sizes;  // The tensor's dims, or the one size input.
};

class Inputs {
 public:
  // `example` is the run that the program is for, if there has been one. It
  // fits the hints. All three outlive this.
  Inputs(Program& program, Hints& hints, const Observations* example)
      : program_(&program), hints_(&hints), example_(example) {}

  // In the order of the program's inputs.
  const std::vector<PassedInput>& passed() const { return passed_; }
  bool Has(const std::string& name) const;

  Value AddTensor(const std::string& name, DType dtype,
                  const std::vector<Guess>& dims);
  // The elements of a tensor that has been added, as its hint has them.
  Sizes AddElements(const std::string& name,
                    const std::vector<Guess>& elements);
  Size AddFormula(Formula formula);
  // A hint for the elements of such a tensor, of which there are `count`.
  std::vector<Guess> GuessElements(const std::string& name, size_t count);
  // What another partition may expect of a size of this one.
  Guess GuessOf(const Size& size);

  // Whether `left` stands to `right` in one of these orders. If the types leave
  // that open, the example decides, and with none it is taken to.
  bool IsLikely(const Size& left, int32_t orders, const Size& right) const;
  // The same, and the program is then only for runs that give this answer.
  bool Assume(const Size& left, int32_t orders, const Size& right);
  // The size, if it is a number. Otherwise that of the example, if there is
  // one, and the program is then only for runs that have it.
  std::optional<int64_t> Fix(const Size& size);

 private:
  void Bind(const Size& symbol, const std::string& text,
            std::optional<int64_t> value);

  Program* program_;
  Hints* hints_;
  const Observations* example_;
  std::vector<PassedInput> passed_;
  std::map<int64_t, Guess> guesses_;  // By sj_size.unknown.
  Formula::Bindings bindings_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_INPUTS_H_
