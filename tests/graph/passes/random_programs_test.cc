// A random program gives the same result with and without each pass.

#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "graph/print.h"
#include "tests/graph/passes/pass_fixture.h"
#include "tests/support/random.h"

namespace sj {
namespace {

// Every value is f32[n,32], and stays moderate, so that errors do not grow.
class RandomPrograms : public PassTest {
 protected:
  static constexpr int64_t kWidth = 32;
  static constexpr int kMotifs = 15;

  // Has the motifs from `first` on, in a random order among random others.
  void Draw(int first, int count) {
    program_ = {};
    values_ = {Input("f32[n,32]"), Input("f32[n,32]")};
    for (int i = 0; i < 2 * count; ++i) {
      values_.push_back(Motif(i % 2 == 0 ? (first + i / 2) % kMotifs
                                         : random_.Between(0, 2)));
    }
    Must(program_.AddOutput(values_.back()));
    Must(program_.AddOutput(random_.Pick(values_)));
  }

  std::vector<Floats> Results(PassSet passes, int64_t rows) {
    const Plan plan = Must(
        Plan::Prepare(program_, device_, runtime_.jit(), {.passes = passes}));
    Random data(rows);
    const std::array inputs = {Fractions(data, rows * kWidth),
                               Fractions(data, rows * kWidth)};
    std::vector<Floats> outputs(2, Floats(rows * kWidth));
    const Ids shape = {rows, kWidth};
    Must(RunPlan(plan, {View(inputs[0], shape), View(inputs[1], shape)},
                 {View(outputs[0], shape), View(outputs[1], shape)}));
    return outputs;
  }

  std::string Printed(PassSet passes) {
    return ToString(Must(RunPasses(program_, passes, device_.info().target)));
  }

 private:
  static Floats Fractions(Random& random, int64_t count) {
    Floats numbers(count);
    for (float& number : numbers) number = random.Between(-99999, 99999) / 1e5F;
    return numbers;
  }

  ValueId AnyConstant(const Shape& shape, DType dtype = DType::kF32) {
    Floats& data =
        constants_.emplace_back(Fractions(random_, Product(shape).offset()));
    for (float& number : data) number /= shape.size() == 2 ? 4 : 1;
    auto* const bytes = reinterpret_cast<std::byte*>(data.data());
    // A bf16 is the upper half of an f32.
    for (size_t i = 0; dtype == DType::kBF16 && i < data.size(); ++i) {
      std::memmove(bytes + 2 * i, bytes + 4 * i + 2, 2);
    }
    return Must(program_.AddConstant({dtype, shape}, bytes));
  }

  ValueId Linear(ValueId x) {
    return Apply("add", {Apply("matmul", {x, AnyConstant({kWidth, kWidth})}),
                         AnyConstant({kWidth})});
  }

  ValueId Reshaped(ValueId x, const std::string& shape) {
    return Apply("reshape", {x}, {{"shape", shape}});
  }

  // Two heads that share keys and values. The mask hides about half of those,
  // and some rows whole.
  ValueId GroupedAttention(ValueId x, ValueId y) {
    const auto permuted = [&](ValueId heads, const Ids& dims) {
      return Apply("transpose", {heads}, {{"dims", dims}});
    };
    const auto shared = [&](int64_t start) {
      return Apply("expand", {Columns(y, start, start + 16)},
                   {{"shape", "2,n,16"}});
    };
    const ValueId scores =
        Apply("matmul", {permuted(Reshaped(x, "n,2,16"), {1, 0, 2}),
                         permuted(shared(0), {0, 2, 1})});
    const ValueId signs = With("gt", Columns(values_.front(), 0, 1), 0);
    const ValueId seen =
        Apply("logical_and", {signs, Apply("transpose", {signs})});
    const ValueId bias =
        Apply("where", {seen}, {{"input", 0.0}, {"other", -3.4e38}});
    const ValueId weights =
        Apply("softmax", {Apply("add", {With("mul", scores, 0.25), bias})});
    return Reshaped(permuted(Apply("matmul", {weights, shared(16)}), {1, 0, 2}),
                    "n,32");
  }

  ValueId Rotary(ValueId x, ValueId y) {
    const ValueId angles = SideBySide({Columns(y, 3, 19), Columns(y, 3, 19)});
    const ValueId turned =
        SideBySide({Apply("neg", {Columns(x, 16, 32)}), Columns(x, 0, 16)});
    return Apply("add", {Apply("mul", {x, Apply("cos", {angles})}),
                         Apply("mul", {turned, Apply("sin", {angles})})});
  }

  // On signals of 4 channels.
  ValueId Convolutions(ValueId x, ValueId y) {
    const ValueId wide =
        Apply("convolution", {Reshaped(x, "n,4,8"), AnyConstant({4, 4, 3})},
              {{"padding", int64_t{1}}});
    const ValueId scaled = Apply("mul", {wide, AnyConstant({4, 1})});
    const ValueId sum =
        Apply("add", {Apply("tanh", {scaled}), Reshaped(y, "n,4,8")});
    const ValueId normed = Apply("layer_norm", {sum}, {{"eps", 1.0}});
    return Reshaped(Apply("convolution", {normed, AnyConstant({4, 4, 1})}),
                    "n,32");
  }

  ValueId Motif(int64_t kind) {
    const ValueId x = values_.back();
    const ValueId y = random_.Pick(values_);
    switch (kind) {
      case 0:
        return Apply(random_.OneIn(2) ? "sub" : "maximum", {x, y});
      case 1:
        return Apply("tanh", {Cast(Cast(x, "f64"), "f32")});
      case 2:
        return Apply("transpose", {Apply("neg", {Apply("transpose", {x})})});
      case 3:
        return Apply("sub", {Apply("mul", {x, y}),
                             With("mul", Apply("mul", {x, y}), 0.5)});
      case 4:
        return Apply("mul",
                     {x, Apply("sigmoid", {Slice(AnyConstant({40}), 3, 35)})});
      case 5: {
        const ValueId weights =
            Cast(AnyConstant({kWidth, kWidth}, DType::kBF16), "f32");
        return Apply("matmul", {x, Apply("transpose", {weights})});
      }
      case 6: {
        const ValueId q = Linear(x);
        const ValueId k = Linear(x);
        const ValueId scores =
            Apply("softmax", {Apply("matmul", {q, Apply("transpose", {k})})});
        return Apply("matmul", {scores, Linear(x)});
      }
      case 7: {
        const ValueId variance =
            Apply("mean", {Apply("mul", {x, x})},
                  {{"dim", int64_t{-1}}, {"keepdim", true}});
        const ValueId norm =
            Apply("mul", {x, Apply("rsqrt", {With("add", variance, 0.1)})});
        return Apply("mul", {norm, AnyConstant({kWidth})});
      }
      case 8:
        return Apply("clamp", {Apply("mul", {x, Apply("sigmoid", {x})})},
                     {{"max", 0.5}});
      case 9:
        return Reshaped(
            Reshaped(Apply("add", {Reshaped(x, "n,4,8"), AnyConstant({8})}),
                     "-1"),
            "n,32");
      case 10:
        return GroupedAttention(x, y);
      case 11:
        return Rotary(x, y);
      case 12:
        return Apply("add", {x, Slice(Apply("add", {y, Linear(x)}), 0, 1)});
      case 13:
        return Convolutions(x, y);
      default:
        return Apply("add",
                     {x, Apply("slice", {y},
                               {{"dim", int64_t{1}}, {"step", int64_t{-1}}})});
    }
  }

  Random random_{12};
  std::vector<ValueId> values_;
  std::deque<Floats> constants_;
};

TEST_F(RandomPrograms, GiveTheSameWithAndWithoutEachPass) {
  const std::array optional_passes = {
      Pass::kSimplify,     Pass::kRecognize, Pass::kNarrow, Pass::kMerge,
      Pass::kChannelsLast, Pass::kHoist,     Pass::kSelect, Pass::kFuse};
  std::map<Pass, int> changes;
  for (int first = 3; first < kMotifs; first += 2) {
    Draw(first, 3);
    SCOPED_TRACE(ToString(program_));
    const int64_t rows = 2 * first - 5;
    const std::vector<Floats> as_written = Results(kRequiredPasses, rows);
    EXPECT_EQ(Results(kExactPasses, rows), as_written);
    for (const Pass pass : optional_passes) {
      const bool exact = kExactPasses.Contains(pass);
      const PassSet with = kExactPasses | PassSet{pass};
      const PassSet without = with - PassSet{pass};
      if (Printed(with) == Printed(without)) continue;
      ++changes[pass];
      const std::vector<Floats> results = Results(exact ? without : with, rows);
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_THAT(results[i],
                    testing::Pointwise(testing::FloatNear(exact ? 0 : 1e-5),
                                       as_written[i]))
            << "pass " << static_cast<int>(pass);
      }
    }
  }
  for (const Pass pass : optional_passes)
    EXPECT_GT(changes[pass], 0) << static_cast<int>(pass);
}

}  // namespace
}  // namespace sj
