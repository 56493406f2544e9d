#include "shape/tape.h"

#include <bit>
#include <optional>

namespace sj {

Tape::Slot Tape::Add(const Dim& dim) {
  if (const auto found = dims_.find(dim); found != dims_.end()) {
    return found->second;
  }
  if (dim.terms().empty()) return dims_[dim] = NewSlot(dim.offset());
  std::optional<Slot> sum;
  if (dim.offset() != 0) sum = Add(dim.offset());
  for (const Dim::Term& term : dim.terms()) {
    std::optional<Slot> product;
    if (term.coefficient != 1) product = Add(term.coefficient);
    for (const AtomPtr& atom : term.factors) {
      const Slot factor = AddAtom(*atom);
      product = product ? Emit(Opcode::kMul, *product, factor) : factor;
    }
    sum = sum ? Emit(Opcode::kAdd, *sum, product.value()) : product;
  }
  return dims_[dim] = sum.value();
}

Tape::Slot Tape::Add(const Condition& condition) {
  std::optional<Slot> any;
  for (const auto& [kind, left, right] : condition.undecided()) {
    // A value fits if it equals itself, since an overflow equals nothing.
    const Slot a = Add(left);
    const Slot b = kind == Comparison::Kind::kFits ? a : Add(right);
    const Slot holds =
        Emit(kind == Comparison::Kind::kLessEqual ? Opcode::kLessEqual
                                                  : Opcode::kEqual,
             a, b);
    any = any ? Emit(Opcode::kOr, *any, holds) : holds;
  }
  return any ? *any : Add(Dim(condition.IsProved() ? 1 : 0));
}

Tape::Slot Tape::AddArray(absl::Span<const Dim> dims) {
  std::vector<Slot> slots;
  for (const Dim& dim : dims) slots.push_back(Add(dim));
  if (slots.size() == 1) return slots.front();
  const auto [entry, is_new] =
      arrays_.try_emplace(slots, static_cast<Slot>(initial_.size()));
  if (is_new) {
    for (const Slot slot : slots) {
      instructions_.push_back({Opcode::kCopy, NewSlot(), slot, slot});
    }
  }
  return entry->second;
}

Tape::Slot Tape::Reserve(size_t count) {
  initial_.resize(initial_.size() + count);
  return static_cast<Slot>(initial_.size() - count);
}

Tape::Slot Tape::AddAtom(const Atom& atom) {
  if (atom.kind == Atom::Kind::kSymbol) {
    const auto [entry, is_new] = symbols_.try_emplace(atom.id);
    if (is_new) entry->second = NewSlot();
    return entry->second;
  }
  Opcode opcode = Opcode::kFloorDiv;
  if (atom.kind == Atom::Kind::kScale) opcode = Opcode::kScale;
  if (atom.kind == Atom::Kind::kMax) opcode = Opcode::kMax;
  if (atom.kind == Atom::Kind::kBroadcast) opcode = Opcode::kBroadcast;
  Slot result = Add(atom.operands.front());
  for (const Dim& operand : absl::MakeConstSpan(atom.operands).subspan(1)) {
    result = Emit(opcode, result, Add(operand));
  }
  return result;
}

Tape::Slot Tape::NewSlot(int64_t initial) {
  initial_.push_back(initial);
  return static_cast<Slot>(initial_.size() - 1);
}

Tape::Slot Tape::Emit(Opcode opcode, Slot left, Slot right) {
  if (opcode == Opcode::kMax && left == right) return left;
  const auto [entry, is_new] = emitted_.try_emplace({opcode, left, right});
  if (is_new) {
    entry->second = NewSlot();
    instructions_.push_back({opcode, entry->second, left, right});
  }
  return entry->second;
}

inline int64_t Tape::Apply(Opcode opcode, int64_t a, int64_t b) {
  switch (opcode) {
    case Opcode::kAdd:
      return CheckedAdd(a, b);
    case Opcode::kMul:
      return CheckedMul(a, b);
    case Opcode::kFloorDiv:
      return CheckedFloorDiv(a, b);
    case Opcode::kScale:
      return CheckedScale(a, std::bit_cast<double>(b));
    case Opcode::kMax:
      return CheckedMax(a, b);
    case Opcode::kBroadcast:
      return CheckedBroadcast(a, b);
    case Opcode::kEqual:
      return !Overflowed(a, b) && a == b ? 1 : 0;
    case Opcode::kLessEqual:
      return !Overflowed(a, b) && a <= b ? 1 : 0;
    case Opcode::kOr:
      return a | b;
    case Opcode::kCopy:
      break;
  }
  return a;
}

void Tape::Evaluate(absl::Span<int64_t> frame) const {
  int64_t* const slots = frame.data();
  for (const auto& [opcode, result, left, right] : instructions_) {
    slots[result] = Apply(opcode, slots[left], slots[right]);
  }
}

Bindings Tape::BindingsOf(absl::Span<const int64_t> frame) const {
  Bindings bindings;
  for (const auto& [id, slot] : symbols_) {
    if (frame[slot] != kOverflow) bindings[id] = frame[slot];
  }
  return bindings;
}

}  // namespace sj
