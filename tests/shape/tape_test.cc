#include "shape/tape.h"

#include <vector>

#include "tests/shape/expressions.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

std::vector<int64_t> RunTape(Tape& tape, absl::Span<const Dim> symbols,
                             const Bindings& bindings) {
  for (const Dim& symbol : symbols) tape.Add(symbol);
  std::vector<int64_t> frame(tape.frame_size());
  tape.Reset(absl::MakeSpan(frame));
  for (const Dim& symbol : symbols) {
    frame[tape.Add(symbol)] = bindings.at(symbol.symbol()->id);
  }
  tape.Evaluate(absl::MakeSpan(frame));
  return frame;
}

TEST(Tape, AgreesWithDirectEvaluation) {
  Expressions expressions(4);
  for (int i = 0; i < 400; ++i) {
    const auto [a, evaluate_a] = expressions.Make(3);
    const auto [b, evaluate_b] = expressions.Make(2);
    SCOPED_TRACE(a.ToString() + " and " + b.ToString());
    Tape tape;
    const Tape::Slot both = tape.AddArray({a, b});
    const Tape::Slot less = tape.Add(Lt(a, b));
    const Tape::Slot either = tape.Add(Eq(a, b) | Eq(b, 1));
    for (int j = 0; j < 8; ++j) {
      const Bindings bindings = expressions.Bind();
      const auto frame = RunTape(tape, expressions.symbols(), bindings);
      const int64_t x = evaluate_a(bindings);
      const int64_t y = evaluate_b(bindings);
      ASSERT_EQ(frame[both], x);
      ASSERT_EQ(frame[both + 1], y);
      ASSERT_EQ(frame[less], x < y ? 1 : 0);
      ASSERT_EQ(frame[either], x == y || y == 1 ? 1 : 0);
      ASSERT_EQ(tape.BindingsOf(frame), bindings);
    }
  }
}

TEST(Tape, OverflowAndMissingSymbolsSatisfyNothing) {
  const Dim n = Dim::Symbol("n");
  Tape tape;
  const Tape::Slot square = tape.Add(n * n);
  const Tape::Slot missing = tape.Add(n + Dim::Symbol());
  const Tape::Slot fits = tape.Add(Fits(n * n));
  const Tape::Slot small = tape.Add(Le(n * n, 5));
  const auto frame = RunTape(tape, {n}, {{n.symbol()->id, int64_t{1} << 32}});
  EXPECT_EQ(frame[square], kOverflow);
  EXPECT_EQ(frame[missing], kOverflow);
  EXPECT_EQ(frame[fits], 0);
  EXPECT_EQ(frame[small], 0);
}

}  // namespace
}  // namespace sj
