// A random program gives the same bits as a plan, where it is fused, packed and
// made of views, as it does in eager calls of one operator at a time.

#include <deque>
#include <set>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

struct Kind {
  std::string op;
  int tensors;
  std::vector<Arg> attributes;
};

std::vector<Kind> Kinds() {
  const auto list = [](std::vector<Arg> items) {
    return Arg::List(std::move(items));
  };
  return {
      {"add", 2},
      {"sub", 2},
      {"mul", 2},
      {"maximum", 2},
      {"fmod", 2},
      {"lt", 2},
      {"where", 3},
      {"mul", 1, {{"other", 0.3}}},
      {"add", 1, {{"other", 3}}},
      {"gelu", 1},
      {"tanh", 1},
      {"cast", 1, {{"dtype", "f16"}}},
      {"cast", 1, {{"dtype", "f32"}}},
      {"matmul", 2},
      {"matmul", 2},
      {"softmax", 1},
      {"layer_norm", 1},
      {"rms_norm", 1},
      {"sum", 1, {{"dim", -1}, {"keepdim", true}}},
      {"mean", 1, {{"dim", 0}}},
      {"transpose", 1},
      {"transpose", 1, {{"dims", list({0, 2, 1})}}},
      {"reshape", 1, {{"shape", list({-1, 8})}}},
      {"reshape", 1, {{"shape", list({-1, 2, 4})}}},
      {"reshape", 1, {{"shape", list({-1})}}},
      {"slice", 1, {{"dim", -1}, {"step", -1}}},
      {"slice", 1, {{"dim", 0}, {"start", 1}}},
      {"expand", 1, {{"shape", list({2, -1, -1})}}},
  };
}

struct RecipeStep {
  Kind kind;
  std::vector<int64_t> operands;

  template <typename Values>
  std::vector<Arg> Arguments(const Values& values) const {
    std::vector<Arg> arguments = kind.attributes;
    for (const int64_t operand : operands) {
      arguments.emplace_back(values[operand]);
    }
    return arguments;
  }
};

// Its values are the inputs, the constants, and then each step's result.
class Recipe {
 public:
  static constexpr int64_t kInputs = 3;
  static constexpr int64_t kGiven = kInputs + 2;

  Recipe(Random& random, size_t length)
      : weights_(random.Fractions(kF32, {8, 8})),
        bias_(random.Fractions(kF32, {8})) {
    const std::vector<Kind> kinds = Kinds();
    while (steps_.size() < length) {
      RecipeStep step = {kinds[random.Between(0, std::ssize(kinds) - 1)]};
      const int64_t newest = kGiven + std::ssize(steps_) - 1;
      for (int i = 0; i < step.kind.tensors; ++i) {
        const bool continues = i == 0 && !steps_.empty() && !random.OneIn(5);
        step.operands.push_back(continues ? newest : random.Between(0, newest));
      }
      steps_.push_back(step);
      if (!FitsEverySize()) steps_.pop_back();
    }
    outputs_ = {kGiven + random.Between(0, std::ssize(steps_) - 1)};
    std::set<int64_t> read;
    for (int64_t i = std::ssize(steps_) - 1; i >= 0; --i) {
      if (!read.contains(kGiven + i)) outputs_.insert(kGiven + i);
      read.insert(steps_[i].operands.begin(), steps_[i].operands.end());
    }
  }

  Program Trace() {
    Program program;
    std::vector<Value> values = {program.Input("f32[n,m,8]"),
                                 program.Input("f16[m,8]"),
                                 program.Input("i32[n,1,1]")};
    for (Array* array : {&weights_, &bias_}) {
      values.push_back(
          program.Constant({array->data(), array->dtype(), array->shape()}));
    }
    for (const RecipeStep& step : steps_) {
      values.push_back(program.Call(step.kind.op, step.Arguments(values)));
    }
    for (const int64_t output : outputs_) program.Output(values[output]);
    return program;
  }

  void ExpectSameAsEager(const Plan& plan, Random& random, int64_t n,
                         int64_t m) const {
    std::deque<Placed> given;
    std::vector<TensorView> values;
    for (const Array& array :
         {random.Fractions(kF32, {n, m, 8}), random.Fractions(kF16, {m, 8}),
          random.Integers(kI32, {n, 1, 1}, -3, 3), weights_, bias_}) {
      values.push_back(given
                           .emplace_back(TestDevice(), array,
                                         Layout::kContiguous, kPoisons[0])
                           .view());
    }
    const std::vector<Tensor> results =
        plan.Run(std::span(values).first(kInputs));
    for (const RecipeStep& step : steps_) {
      values.push_back(TestDevice().Call(step.kind.op, step.Arguments(values)));
    }
    auto result = results.begin();
    for (const int64_t output : outputs_) {
      EXPECT_EQ(Difference(Download(*result++), Download(values[output])), "")
          << "value " << output << " at n=" << n << " m=" << m << " of\n"
          << plan.Describe();
    }
  }

 private:
  static Array Download(const TensorView& view) {
    Array array(view.dtype(), {view.shape().begin(), view.shape().end()});
    TestDevice().Copy(array.data(), view.data(), array.bytes().size());
    TestDevice().Synchronize();
    return array;
  }

  bool FitsEverySize() {
    try {
      return Trace().Guards().empty();
    } catch (const Error&) {
      return false;
    }
  }

  Array weights_;
  Array bias_;
  std::vector<RecipeStep> steps_;
  std::set<int64_t> outputs_;
};

// Under --gtest_repeat, each round has new programs.
TEST(Fusion, ChangesNoBitOfARandomProgram) {
  static uint64_t seed = 0;
  int fused_plans = 0;
  for (size_t i = 0; i < Sweep(kNumbers).size(); ++i) {
    SCOPED_TRACE(testing::Message() << "seed " << ++seed);
    Random random(seed);
    Recipe recipe(random, 9);
    const Plan plan(TestDevice(), recipe.Trace());
    fused_plans += plan.Describe().find(" -> ") != std::string::npos ? 1 : 0;
    for (const auto& [n, m] : {std::pair{3, 37}, {1, 1}, {2, 8}, {0, 5}}) {
      recipe.ExpectSameAsEager(plan, random, n, m);
    }
  }
  EXPECT_GT(fused_plans, 0);
}

}  // namespace
}  // namespace shapejit::conformance
