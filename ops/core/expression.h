// Elementwise work, by itself or joined into chains.

#ifndef SHAPEJIT_OPS_CORE_EXPRESSION_H_
#define SHAPEJIT_OPS_CORE_EXPRESSION_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/dtype.h"
#include "jit/kernel_spec.h"
#include "ops/core/operand.h"

namespace sj {

// A functor, as templates/common/functors.h describes them.
struct MapFunction {
  std::string header;  // Relative to templates/.
  std::string name;
  // How many times longer it takes than moving its elements.
  int cost = 1;
  bool has_try = false;
  // For a user's function, the source that defines it. Functions with different
  // definitions have different names.
  std::string definition;
  std::string label;  // What logs show in place of such a name.

  absl::string_view shown_name() const { return label.empty() ? name : label; }
  // Makes `name` known to the spec's kernels.
  void DeclareIn(KernelSpec& spec) const;
};

// Bad data to look for in an input, before anything is written.
struct ElementCheck {
  Operand input;  // A scalar is here only if it is bad.
  // A functor of templates/common/functors.h, which is true of a bad element.
  std::string predicate;
  uint32_t fault_source;
};

// What an elementwise operator computes. Each input is converted to
// `operand_dtype`, and the function's value is rounded to `result_dtype`.
struct Element {
  MapFunction function;
  std::vector<Operand> inputs;  // Tensors that broadcast, and scalars.
  DType operand_dtype;
  DType result_dtype;
  std::vector<ElementCheck> checks;
};

// A chain of Elements as one function of some tensors' elements. Each step
// rounds as it would in a kernel of its own. templates/common/fused.h shows the
// code that it becomes.
class Expression {
 public:
  // One of the values that an expression works with.
  struct Term {
    enum class Kind : uint8_t { kParameter, kScalar, kStep };

    Kind kind;
    DType dtype;
    uint64_t number;  // Which parameter or step it is, or a scalar's bits.
  };

  // The expression that reads one tensor, and does nothing more.
  static Expression Of(const Operand& tensor);
  // An epilogue of no steps yet. Its first parameter, result(), is the value
  // that an operator has computed and rounded to `dtype`.
  static Expression After(DType dtype);

  // A tensor becomes the next parameter. A scalar is compiled in.
  Term Read(const Operand& operand);
  // The next parameter even for a scalar, which only a Map can pass.
  Term Pass(const Operand& operand);
  // `arguments` stand for the element's inputs. The last step is the result.
  Term Apply(const Element& element, std::vector<Term> arguments);
  // Gives out another value beside the result. Only a Map stores those.
  void Keep(Term term) { kept_.push_back(term); }
  // Its input is one of inputs(), or a scalar. Only a Map runs checks.
  void AddCheck(ElementCheck check) { checks_.push_back(std::move(check)); }

  // The tensors to read, in the order of the parameters. They broadcast to the
  // shape of what is computed.
  absl::Span<const Operand> inputs() const { return inputs_; }
  absl::Span<const ElementCheck> checks() const { return checks_; }
  // With no steps, the first parameter.
  Term result() const;
  DType dtype() const { return result().dtype; }
  // Of an epilogue's value.
  DType value_dtype() const { return parameters_.front().dtype; }
  // The widest dtype that a step computes in.
  DType widest_dtype() const;
  // As in MapFunction; 0 for the identity.
  int cost() const;

  // Makes this the member `name` of the spec's Config.
  void AddTo(KernelSpec& spec, absl::string_view name) const;

 private:
  struct Step {
    MapFunction function;
    DType operand_dtype;
    std::vector<Term> arguments;
    Term result;
  };

  Term AddParameter(DType dtype);
  std::string Method(bool is_try) const;

  std::vector<Term> parameters_;
  std::vector<Operand> inputs_;
  std::vector<Step> steps_;
  std::vector<Term> kept_;
  std::vector<ElementCheck> checks_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_EXPRESSION_H_
