#include "tests/ops/harness/expect.h"

#include <algorithm>
#include <sstream>

namespace shapejit::conformance {
namespace {

using Layouts = std::vector<Layout>;

const Layouts kContiguousLayouts = {Layout::kContiguous, Layout::kMisaligned};
const Layouts kOutputLayouts = {Layout::kContiguous, Layout::kMisaligned,
                                Layout::kPadded,     Layout::kSpaced,
                                Layout::kReversed,   Layout::kTransposed};
const Layouts kInputLayouts = {
    Layout::kContiguous, Layout::kMisaligned, Layout::kPadded,  Layout::kSpaced,
    Layout::kReversed,   Layout::kTransposed, Layout::kExpanded};

std::vector<const Array*> TensorsOf(const Invocation& call) {
  std::vector<const Array*> tensors;
  for (const auto& [name, operand] : call.arguments) {
    if (const auto* array = std::get_if<Array>(&operand)) {
      tensors.push_back(array);
    } else if (const auto* list = std::get_if<std::vector<Array>>(&operand)) {
      for (const Array& item : *list) tensors.push_back(&item);
    }
  }
  return tensors;
}

size_t IndexOfTensor(const Invocation& call, const std::string& wanted) {
  size_t index = 0;
  for (const auto& [name, operand] : call.arguments) {
    if (name == wanted) return index;
    if (std::holds_alternative<Array>(operand)) ++index;
  }
  throw std::invalid_argument("no argument is called " + wanted);
}

std::string Describe(const Invocation& call) {
  std::ostringstream text;
  text << call.op;
  for (const auto& [name, operand] : call.arguments) {
    text << ' ' << name << '=';
    std::visit(
        [&text]<typename T>(const T& value) {
          if constexpr (std::is_same_v<T, Array>) {
            text << value.Type();
          } else if constexpr (std::is_same_v<T, std::vector<Array>>) {
            for (const Array& item : value) text << item.Type();
          } else if constexpr (requires { text << value; }) {
            text << value;
          } else {
            text << testing::PrintToString(value);
          }
        },
        operand);
  }
  return text.str();
}

// `tensors` stand for the call's arrays, as views or as a program's values.
template <typename Handle>
std::vector<Arg> ArgsOf(const Invocation& call,
                        const std::vector<Handle>& tensors) {
  std::vector<Arg> args;
  args.reserve(call.arguments.size());
  auto next = tensors.begin();
  const auto to_arg = [&next]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, Array>) {
      return Arg(*next++);
    } else if constexpr (std::is_same_v<T, std::vector<Array>>) {
      const auto first = std::exchange(next, next + value.size());
      return Arg::List(std::vector<Arg>(first, next));
    } else if constexpr (std::is_same_v<T, Shape> ||
                         std::is_same_v<T, std::vector<double>>) {
      return Arg::List(std::vector<Arg>(value.begin(), value.end()));
    } else {
      return Arg(value);
    }
  };
  for (const auto& [name, operand] : call.arguments) {
    args.emplace_back(name, std::visit(to_arg, operand));
  }
  return args;
}

// With no `shapes`, every size is unknown.
Plan Prepare(const Invocation& call, bool strided,
             const std::vector<std::string>& shapes = {}) {
  Program program;
  std::vector<Value> inputs;
  for (const Array* array : TensorsOf(call)) {
    std::string unknown;
    for (int d = 0; d < array->rank(); ++d) unknown += d == 0 ? "-1" : ",-1";
    inputs.push_back(program.Input(
        NameOf(array->dtype()) +
        (shapes.empty() ? "[" + unknown + "]" : shapes.at(inputs.size()))));
  }
  program.Output(program.Call(call.op, ArgsOf(call, inputs)));
  return {TestDevice(), program, {.strided = strided ? 1 : 0}};
}

void ExpectHolds(const Placed& placed, const Array& expected,
                 Tolerance tolerance = {}) {
  const Placed::Contents contents = placed.Read();
  EXPECT_EQ(Difference(contents.elements, expected, tolerance), "");
  EXPECT_TRUE(contents.poison_intact) << "wrote outside " << expected.Type();
}

Array Download(const TensorView& contiguous) {
  Array array(contiguous.dtype(),
              {contiguous.shape().begin(), contiguous.shape().end()});
  TestDevice().Copy(array.data(), contiguous.data(), array.bytes().size());
  TestDevice().Synchronize();
  return array;
}

// A call's tensors on the device.
struct Inputs {
  // `layouts` are repeated if there are more tensors.
  Inputs(const Invocation& call, const Layouts& layouts, uint8_t poison) {
    for (const Array* array : TensorsOf(call)) {
      placed.emplace_back(TestDevice(), *array,
                          layouts[views.size() % layouts.size()], poison);
      views.push_back(placed.back().view());
    }
  }

  std::vector<Placed> placed;
  std::vector<TensorView> views;
};

// Runs `plan`, or if that is null calls eagerly.
void Execute(const Plan* plan, const Invocation& call,
             const std::vector<TensorView>& inputs, const TensorView& output,
             uint8_t poison) {
  if (plan == nullptr) {
    return TestDevice().CallInto(call.op, ArgsOf(call, inputs), {output});
  }
  const auto bytes = static_cast<int64_t>(plan->WorkspaceBytes(inputs));
  const Placed workspace(TestDevice(), kU8, {bytes}, Layout::kMisaligned,
                         poison);
  plan->RunInto(inputs, {output}, workspace.view().data(), bytes);
  EXPECT_TRUE(workspace.Read().poison_intact) << "wrote outside the workspace";
}

// The last of `layouts` is the output's.
void ExpectInLayouts(const Plan* plan, const Case& test,
                     const Layouts& layouts) {
  std::string trace = Describe(test.call) + ";";
  for (const Layout layout : layouts) trace += " " + NameOf(layout);
  SCOPED_TRACE(trace);
  const std::vector<const Array*> arrays = TensorsOf(test.call);
  for (const uint8_t poison : kPoisons) {
    // One wrong kernel would otherwise fail thousands of runs.
    if (testing::Test::HasFailure()) return;
    const Inputs inputs(test.call, layouts, poison);
    const Placed output(TestDevice(), test.expected.dtype(),
                        test.expected.shape(), layouts.back(), poison);
    ASSERT_NO_THROW({
      Execute(plan, test.call, inputs.views, output.view(), poison);
      TestDevice().Synchronize();
    });
    ExpectHolds(output, test.expected, test.tolerance);
    for (size_t i = 0; i < arrays.size(); ++i) {
      ExpectHolds(inputs.placed[i], *arrays[i]);
    }
  }
}

void ExpectInAnyLayout(const Plan* plan, const Case& test) {
  for (const Layout layout : kInputLayouts) {
    ExpectInLayouts(plan, test, {layout});
  }
  Random random(std::hash<std::string>()(Describe(test.call)));
  for (int mixture = 0; mixture < 2; ++mixture) {
    Layouts layouts(TensorsOf(test.call).size() + 1);
    for (Layout& layout : layouts) {
      layout = kInputLayouts[random.Between(0, std::ssize(kInputLayouts) - 1)];
    }
    ExpectInLayouts(plan, test, layouts);
  }
}

// The output starts `shift` bytes after the input `index`, in the same memory.
void ExpectShiftedOverlap(const Plan& plan, const Case& test, size_t index,
                          int64_t shift) {
  SCOPED_TRACE(testing::Message() << "input " << index << ", shift " << shift);
  const Device& device = TestDevice();
  const Array& array = *TensorsOf(test.call)[index];
  const Tensor memory =
      device.Allocate(kU8, {std::ssize(array.bytes()) + std::abs(shift) +
                            std::ssize(test.expected.bytes())});
  uint8_t* const start =
      static_cast<uint8_t*>(memory.data()) + std::max<int64_t>(-shift, 0);
  device.Copy(start, array.bytes().data(), array.bytes().size());
  Inputs inputs(test.call, {Layout::kContiguous}, kPoisons[0]);
  inputs.views[index] = {
      start, array.dtype(), array.shape(), {}, device.location()};
  const TensorView output(start + shift, test.expected.dtype(),
                          test.expected.shape(), {}, device.location());
  ExpectError(SJ_ERROR_VALUE, {"overlaps"}, [&] {
    Execute(&plan, test.call, inputs.views, output, kPoisons[0]);
  });
  Execute(nullptr, test.call, inputs.views, output, kPoisons[0]);
  EXPECT_EQ(Difference(Download(output), test.expected, test.tolerance), "");
}

// Replaces the first N with `first`, and the others with `rest`.
std::vector<std::string> Substitute(std::vector<std::string> shapes,
                                    std::string first,
                                    const std::string& rest) {
  for (std::string& shape : shapes) {
    for (size_t at = 0; (at = shape.find('N')) != std::string::npos;) {
      shape.replace(at, 1, std::exchange(first, rest));
    }
  }
  return shapes;
}

}  // namespace

Array AsArray(const Operand& operand, DType scalar_dtype) {
  if (const auto* array = std::get_if<Array>(&operand)) return *array;
  Array scalar(scalar_dtype, {});
  if (const auto* value = std::get_if<bool>(&operand)) scalar.Set(0, *value);
  if (const auto* value = std::get_if<int64_t>(&operand)) scalar.Set(0, *value);
  if (const auto* value = std::get_if<double>(&operand)) scalar.Set(0, *value);
  return scalar;
}

Case Giving(Case test, const std::vector<Number>& values) {
  EXPECT_EQ(std::ssize(values), test.expected.size());
  Array known(test.expected.dtype(), test.expected.shape(), values);
  EXPECT_EQ(Difference(test.expected, known, test.tolerance), "")
      << "the reference is wrong for " << Describe(test.call);
  test.expected = std::move(known);
  return test;
}

void ExpectEager(const Case& test) {
  ExpectInAnyLayout(nullptr, test);
  if (testing::Test::HasFailure()) return;
  const Inputs inputs(test.call, {Layout::kContiguous}, kPoisons[0]);
  const Tensor result =
      TestDevice().Call(test.call.op, ArgsOf(test.call, inputs.views));
  EXPECT_EQ(Difference(Download(result), test.expected, test.tolerance), "")
      << Describe(test.call);
}

void ExpectEager(const Case& test, const std::vector<Layout>& layouts) {
  for (const Layout layout : layouts) ExpectInLayouts(nullptr, test, {layout});
}

void ExpectEagerWith(const Case& test, const std::vector<Layout>& layouts) {
  ExpectInLayouts(nullptr, test, layouts);
}

void ExpectFarOffsets(const Case& test) {
  const size_t count = TensorsOf(test.call).size() + 1;
  for (size_t i = 0; i < count; ++i) {
    Layouts layouts(count, Layout::kContiguous);
    layouts[i] = Layout::kFar;
    ExpectInLayouts(nullptr, test, layouts);
  }
}

void ExpectInPlace(const Case& test, const std::string& name) {
  SCOPED_TRACE(Describe(test.call) + "; in place on " + name);
  const size_t index = IndexOfTensor(test.call, name);
  const Plan prepared = Prepare(test.call, /*strided=*/true);
  for (const Plan* plan : std::array<const Plan*, 2>{nullptr, &prepared}) {
    for (const Layout layout : kOutputLayouts) {
      SCOPED_TRACE(NameOf(layout));
      for (const uint8_t poison : kPoisons) {
        if (testing::Test::HasFailure()) return;
        const Inputs inputs(test.call, {layout}, poison);
        Execute(plan, test.call, inputs.views, inputs.views[index], poison);
        ExpectHolds(inputs.placed[index], test.expected, test.tolerance);
      }
    }
  }
}

void ExpectOverlapRules(const Case& test) {
  SCOPED_TRACE(Describe(test.call));
  const Plan prepared = Prepare(test.call, /*strided=*/true);
  const Inputs inputs(test.call, {Layout::kContiguous}, kPoisons[0]);
  for (size_t i = 0; i < inputs.views.size(); ++i) {
    ExpectShiftedOverlap(prepared, test, i, 8);
    ExpectShiftedOverlap(prepared, test, i, -8);
  }
  const Array zeros(test.expected.dtype(), test.expected.shape());
  const Placed one_cell(TestDevice(), zeros, Layout::kExpanded, kPoisons[0]);
  for (const Plan* plan : std::array<const Plan*, 2>{nullptr, &prepared}) {
    ExpectError(SJ_ERROR_VALUE, {"overlap"}, [&] {
      Execute(plan, test.call, inputs.views, one_cell.view(), kPoisons[0]);
    });
  }
  ExpectHolds(one_cell, zeros);
}

void ExpectRun(const Plan& plan, const Case& test, bool strided) {
  const int64_t loaded = KernelsLoaded();
  if (strided) {
    ExpectInAnyLayout(&plan, test);
  } else {
    for (const Layout layout : kContiguousLayouts) {
      ExpectInLayouts(&plan, test, {layout});
    }
  }
  EXPECT_EQ(KernelsLoaded(), loaded);
}

void ExpectPlans(const std::vector<std::string>& shapes,
                 const std::function<Case(int64_t n)>& case_of_size) {
  struct Variant {
    std::string declaration;
    std::string use;
    bool strided;
    std::vector<int64_t> sizes;
    std::optional<int64_t> refused_size;
  };
  const std::vector<Variant> variants = {
      {"37", "37", false, {37}, 36},
      {"37", "37", true, {37}},
      {"n%16", "n", false, {16, 0, 48, 1040}, 24},
      {"n<=4096", "n", false, {1, 0, 333, 4096}, 4097},
      {"-1", "-1", false, {2, 0, 1, 4099}},
      {"-1", "-1", true, {3, 0, 1, 270}}};
  for (const Variant& variant : variants) {
    SCOPED_TRACE("a plan for N = " + variant.declaration);
    const Plan plan =
        Prepare(case_of_size(variant.sizes[0]).call, variant.strided,
                Substitute(shapes, variant.declaration, variant.use));
    if (variant.refused_size) {
      const Inputs inputs(case_of_size(*variant.refused_size).call,
                          {Layout::kContiguous}, kPoisons[0]);
      ExpectError(SJ_ERROR_SHAPE, {std::to_string(*variant.refused_size)},
                  [&] { plan.Run(inputs.views); });
    }
    for (const int64_t n : variant.sizes) {
      ExpectRun(plan, case_of_size(n), variant.strided);
    }
  }
}

void ExpectError(sj_error_code code, const std::vector<std::string>& words,
                 const std::function<void()>& action) {
  try {
    action();
    TestDevice().Synchronize();
    ADD_FAILURE() << "no error, where one of code " << code << " was due";
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_EQ(error.code(), code) << message;
    for (const std::string& word : words) {
      EXPECT_NE(message.find(word), std::string::npos)
          << '"' << word << "\" is not in: " << message;
    }
  }
  EXPECT_NO_THROW(TestDevice().Synchronize()) << "an error is reported once";
}

void ExpectRefused(const Invocation& call, sj_error_code code,
                   const std::vector<std::string>& words) {
  SCOPED_TRACE(Describe(call));
  const Inputs inputs(call, {Layout::kContiguous}, kPoisons[0]);
  ExpectError(code, words,
              [&] { TestDevice().Call(call.op, ArgsOf(call, inputs.views)); });
}

void ExpectRefusedInPlace(const Invocation& call, const std::string& name,
                          sj_error_code code,
                          const std::vector<std::string>& words) {
  SCOPED_TRACE(Describe(call) + "; in place on " + name);
  const size_t index = IndexOfTensor(call, name);
  const Plan prepared = Prepare(call, /*strided=*/true);
  for (const Plan* plan : std::array<const Plan*, 2>{nullptr, &prepared}) {
    for (const Layout layout :
         {Layout::kContiguous, Layout::kReversed, Layout::kExpanded}) {
      SCOPED_TRACE(NameOf(layout));
      Layouts layouts(TensorsOf(call).size(), layout);
      if (layout == Layout::kExpanded) layouts[index] = Layout::kContiguous;
      const Inputs inputs(call, layouts, kPoisons[0]);
      ExpectError(code, words, [&] {
        Execute(plan, call, inputs.views, inputs.views[index], kPoisons[0]);
      });
      ExpectHolds(inputs.placed[index], *TensorsOf(call)[index]);
    }
  }
}

}  // namespace shapejit::conformance
