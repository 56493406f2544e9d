// Dims and conditions compiled to straight-line code, for use at run time.

#ifndef SHAPEJIT_SHAPE_TAPE_H_
#define SHAPEJIT_SHAPE_TAPE_H_

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "absl/types/span.h"
#include "shape/condition.h"
#include "shape/dim.h"

namespace sj {

// Computes many sizes from a few symbols, each shared subexpression once and
// with no allocation. Values live in the slots of a frame that the caller owns:
// Reset it, store the symbols' values, and Evaluate.
//
// A slot holds kOverflow if computing it overflowed or needs a symbol that has
// no value yet.
class Tape {
 public:
  using Slot = int32_t;

  // The slot for a dim. That of a bare symbol is where its value is stored.
  Slot Add(const Dim& dim);
  // A slot that holds 1 if the condition holds and 0 if not.
  Slot Add(const Condition& condition);
  // The first of consecutive slots that hold `dims`.
  Slot AddArray(absl::Span<const Dim> dims);
  // The first of `count` consecutive slots for the frame's owner to write.
  Slot Reserve(size_t count);
  // Arithmetic on slots, for chains too long to build as Dims.
  Slot AddSum(Slot a, Slot b) { return Emit(Opcode::kAdd, a, b); }
  Slot AddMax(Slot a, Slot b) { return Emit(Opcode::kMax, a, b); }

  size_t frame_size() const { return initial_.size(); }
  void Reset(absl::Span<int64_t> frame) const {
    std::ranges::copy(initial_, frame.begin());
  }
  void Evaluate(absl::Span<int64_t> frame) const;

  // The symbols that have values in `frame`.
  Bindings BindingsOf(absl::Span<const int64_t> frame) const;

 private:
  enum class Opcode : uint8_t {
    kCopy,
    kAdd,
    kMul,
    kFloorDiv,
    kScale,
    kMax,
    kBroadcast,
    kEqual,
    kLessEqual,
    kOr,
  };
  struct Instruction {
    Opcode opcode;
    Slot result;
    Slot left;
    Slot right;
  };

  static int64_t Apply(Opcode opcode, int64_t a, int64_t b);
  Slot NewSlot(int64_t initial = kOverflow);
  Slot Emit(Opcode opcode, Slot left, Slot right);
  Slot AddAtom(const Atom& atom);

  std::vector<int64_t> initial_;
  std::vector<Instruction> instructions_;

  std::map<uint64_t, Slot> symbols_;
  std::map<Dim, Slot, FormLess> dims_;
  std::map<std::vector<Slot>, Slot> arrays_;
  std::map<std::tuple<Opcode, Slot, Slot>, Slot> emitted_;
};

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_TAPE_H_
