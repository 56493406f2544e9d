#include "program/precompile.h"

#include <array>
#include <set>

#include "program/context.h"
#include "tests/precompile/support.h"
#include "tools/manifest.h"

namespace sj {
namespace {

Program ProgramOf(absl::string_view entry) {
  return Manifest::Parse(
             absl::StrCat(R"({"version": 1, "kernels": [)", entry, "]}"))
      .value()
      .entries.at(0)
      .program.value();
}

Program FmodOf(absl::string_view type) {
  return ProgramOf(absl::StrCat(R"({"op": "fmod", "inputs": [")", type,
                                R"(", ")", type, R"("]})"));
}

// A runtime that cannot compile, over a cache that holds fmod of f32[n].
class Precompiled : public testing::Test {
 protected:
  void SetUp() override {
    Jit jit({.cache_folder = cache_.path()});
    const Program program = FmodOf("f32[n]");
    ASSERT_THAT(Precompile({&program, &program}, HostTarget(), jit, 4),
                testing::ElementsAre(absl::OkStatus(), absl::OkStatus()));
    // What knows that there is one contiguous dim, and the general form.
    EXPECT_EQ(jit.stats().compiles, 2);
  }

  Device& cpu() { return *context_.GetDevice("cpu").value(); }
  Context& context() { return context_; }

  // Expects run(RunArguments) to compute fmod of three elements.
  template <typename Run>
  static void ExpectFmod(Run run) {
    using Floats = std::array<float, 3>;
    static constexpr int64_t kSize = 3;
    const auto view = [](Floats& elements) {
      return TensorView{.data = reinterpret_cast<std::byte*>(elements.data()),
                        .sizes = &kSize,
                        .rank = 1,
                        .dtype = DType::kF32};
    };
    Floats a = {7, -8, 9.5};
    Floats b = {4, 3, 2};
    Floats result = {};
    const auto no_allocation = [](int, const TensorView&) {
      return absl::StatusOr<void*>(absl::InternalError("not expected"));
    };
    ASSERT_EQ(run({{view(a), view(b)}, {view(result)}, no_allocation}),
              absl::OkStatus());
    EXPECT_EQ(result, (Floats{3, -2, 1.5}));
  }

 private:
  TempFolder cache_;
  Context context_{
      Settings::Resolve({.cache_folder = cache_.path(), .allow_compile = false})
          .value()};
};

TEST_F(Precompiled, ServesEagerAndPreparedCallsThatFitAndNoOthers) {
  ExpectFmod([&](const RunArguments& run) {
    const std::vector<NamedArgument> arguments = {{"", TensorArgument{0}},
                                                  {"", TensorArgument{1}}};
    return context().eager().Run(cpu(), {"fmod", arguments, run});
  });
  for (const char* type : {"f32[m]", "f32[3]", "f32[n<=64]"}) {
    ExpectFmod([&](const RunArguments& run) {
      const auto plan = Plan::Prepare(FmodOf(type), cpu(), context().jit());
      return plan.ok() ? plan->Run(run) : plan.status();
    });
  }
  EXPECT_EQ(
      Plan::Prepare(FmodOf("f64[n]"), cpu(), context().jit()).status().code(),
      kCacheMissError);
}

// Lowering may choose among kernels by what it knows of sizes. No choice may
// lead outside what the entry has stored.
TEST(KernelsFor, CoversPlansOfAnySizeForEveryOperator) {
  const Manifest manifest = Manifest::Read(SJ_EVERY_KERNEL).value();
  for (const char* name : {"cpu", "cuda:sm_90"}) {
    const Target target = TargetNamed(name);
    for (const auto& [place, entry] : manifest.entries) {
      std::set<std::string> stored;
      const auto kernels = KernelsFor(entry.value(), target).value();
      for (const NeededKernel& kernel : kernels) {
        stored.insert(kernel.spec.Stub());
      }
      const Call& call = entry->nodes()[0].call;
      std::vector<NamedArgument> arguments;
      for (const Param& param : call.op().params) {
        arguments.push_back({param.name, call[param.name]});
      }
      for (const int64_t size : {0, 1, 16, 1000003}) {
        Program sized;
        for (const Operand& input : call.inputs()) {
          TensorType type = input.type;
          std::ranges::replace_if(type.shape, &Dim::symbol, Dim(size));
          sized.AddInput(type);
        }
        const auto results =
            sized.AddCall(call.op().name, arguments, sized.inputs());
        ASSERT_EQ(results.status(), absl::OkStatus()) << place;
        ASSERT_EQ(sized.AddOutput(results->at(0)), absl::OkStatus());
        const Schedule schedule =
            Schedule::Build(sized, {.lowering = {target, 8}}).value();
        for (const KernelSpec& spec : schedule.steps[0].kernels) {
          EXPECT_TRUE(stored.contains(spec.General().Stub()))
              << place << " at size " << size << ": " << spec.ToString();
        }
      }
    }
  }
}

}  // namespace
}  // namespace sj
