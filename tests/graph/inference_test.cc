// Symbolic inference followed by binding equals concrete inference, for calls
// that are made up from each operator's parameters.

#include <array>
#include <string>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/program.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"

namespace sj {
namespace {

struct MadeUpCall {
  std::vector<NamedArgument> arguments;
  std::vector<TensorType> tensors;
};

std::vector<int> RanksInExample(const Op& op) {
  std::vector<int> ranks;
  for (const std::string& word : op.example.arguments) {
    const size_t colon = word.find(':');
    if (colon == std::string::npos) continue;
    ranks.push_back(word.find_first_not_of('[', colon + 1) - colon - 1);
  }
  return ranks;
}

class CallMaker {
 public:
  MadeUpCall Make(const Op& op) {
    // Tensors mostly resemble one another, or few calls would be valid.
    const TensorType usual = {random_.Pick(kDTypes), AnyShape()};
    // Some operators are strict about ranks, so some calls have the example's.
    const std::vector<int> ranks =
        random_.OneIn(2) ? RanksInExample(op) : std::vector<int>();
    MadeUpCall call;
    for (const Param& param : op.params) {
      if (param.fallback && !random_.OneIn(ranks.empty() ? 2 : 5)) continue;
      if (!param.TakesTensor() ||
          (param.kind == Param::Kind::kTensorOrScalar && random_.OneIn(4))) {
        call.arguments.push_back({param.name, Attribute(param)});
        continue;
      }
      const auto first = static_cast<int>(call.tensors.size());
      const bool is_list = param.kind == Param::Kind::kTensorList;
      const auto count = static_cast<int>(is_list ? random_.Between(1, 3) : 1);
      call.arguments.push_back(
          {param.name, is_list ? Argument(TensorList{first, count})
                               : TensorArgument{first}});
      for (int i = 0; i < count; ++i) {
        call.tensors.push_back(Resembling(usual, param));
        if (first + i >= std::ssize(ranks)) continue;
        call.tensors.back().shape.resize(ranks[first + i], symbols_[1]);
      }
    }
    return call;
  }

  Bindings Bind() {
    Bindings bindings;
    for (const Dim& symbol : symbols_) {
      bindings[symbol.symbol()->id] =
          symbol.range().min + random_.Between(0, 3);
    }
    return bindings;
  }

 private:
  TensorType Resembling(TensorType type, const Param& param) {
    while (!param.dtypes.Contains(type.dtype)) {
      type.dtype = random_.Pick(kDTypes);
    }
    if (random_.OneIn(6)) type.shape = AnyShape();
    for (Dim& dim : type.shape) {
      if (random_.OneIn(3)) dim = AnyDim();
    }
    return type;
  }

  Dim AnyDim() {
    if (random_.OneIn(3)) return random_.Between(0, 3);
    const Dim symbol = random_.Pick(symbols_);
    return random_.OneIn(8) ? symbol + 1 : symbol;
  }

  Shape AnyShape() {
    Shape shape(random_.Between(0, 4));
    for (Dim& dim : shape) dim = AnyDim();
    return shape;
  }

  Argument Attribute(const Param& param) {
    switch (param.kind) {
      case Param::Kind::kBool:
        return random_.OneIn(2);
      case Param::Kind::kChoice:
        return random_.Pick(param.choices);
      case Param::Kind::kDType:
        return std::string(NameOf(random_.Pick(kDTypes)));
      case Param::Kind::kText:
        return std::string("a");
      case Param::Kind::kFloats:
        return 0.4 * static_cast<double>(random_.Between(0, 5));
      case Param::Kind::kInts:
        if (!random_.OneIn(3)) return random_.Between(-1, 2);
        return std::vector{random_.Between(-1, 2), random_.Between(-1, 2)};
      default:
        return random_.Between(-1, 2);
    }
  }

  Random random_{9};
  std::array<Dim, 3> symbols_ = {Dim::Symbol("n"), Dim::Symbol(),
                                 Dim::Symbol("wide", {.min = 2})};
};

// Tensors' symbols that are in `bindings` are replaced first.
absl::StatusOr<Inferred> InferAt(const Op& op, const MadeUpCall& call,
                                 const Bindings& bindings) {
  Program program;
  for (TensorType type : call.tensors) {
    for (Dim& dim : type.shape) dim = dim.Bind(bindings);
    program.AddInput(std::move(type));
  }
  SJ_RETURN_IF_ERROR(
      program.AddCall(op.name, call.arguments, program.inputs()).status());
  return program.nodes().back().inferred();
}

// The first broken guard's error, or else the outputs' types.
std::string OutcomeAt(const absl::StatusOr<Inferred>& inferred,
                      const Bindings& bindings) {
  if (!inferred.ok()) return inferred.status().ToString();
  for (const Guard& guard : inferred->guards) {
    if (guard.condition.Bind(bindings).truth() == Truth::kFalse) {
      return guard.Failure(bindings).ToString();
    }
  }
  std::string text;
  for (const TensorType& type : inferred->outputs) {
    text += Message(type).Render(bindings);
  }
  return text;
}

TEST(Inference, BindingASymbolicResultGivesTheConcreteOne) {
  CallMaker maker;
  int broken_guards = 0;
  for (const Op& op : AllOps()) {
    int valid = 0;
    // Few made-up calls fit an operator that is strict about ranks.
    for (int i = 0; i < 400 || (valid < 40 && i < 4000); ++i) {
      const MadeUpCall call = maker.Make(op);
      const absl::StatusOr<Inferred> symbolic = InferAt(op, call, {});
      for (int j = 0; j < 4; ++j) {
        const Bindings bindings = maker.Bind();
        const absl::StatusOr<Inferred> concrete = InferAt(op, call, bindings);
        if (!symbolic.ok()) {
          // Known sizes may break an earlier rule, so the errors may differ.
          ASSERT_FALSE(concrete.ok()) << symbolic.status();
          continue;
        }
        ASSERT_EQ(OutcomeAt(symbolic, bindings), OutcomeAt(concrete, {}))
            << op.name << " call " << i;
        ++(concrete.ok() ? valid : broken_guards);
      }
    }
    EXPECT_GT(valid, 20) << op.name;
  }
  EXPECT_GT(broken_guards, 100);
}

TEST(Inference, ADefinitionGivesTheTypeThatIsInferred) {
  CallMaker maker;
  for (const Op& op : AllOps()) {
    if (op.lower) continue;
    int valid = 0;
    for (int i = 0; valid < 100 && i < 4000; ++i) {
      const MadeUpCall call = maker.Make(op);
      Program program;
      for (const TensorType& type : call.tensors) program.AddInput(type);
      if (!program.AddCall(op.name, call.arguments, program.inputs()).ok())
        continue;
      ++valid;
      const absl::Status status = DecomposeForAnyTarget(program).status();
      EXPECT_TRUE(status.ok()) << op.name << " call " << i << ": " << status;
    }
    EXPECT_GT(valid, 0) << op.name;
  }
}

}  // namespace
}  // namespace sj
