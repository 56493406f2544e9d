#include "session/precompile.h"

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plan/blueprint.h"
#include "session/eager.h"
#include "tests/precompile/support.h"

namespace sj {
namespace {

// The program with `size` for each symbol of its inputs, if it then is valid.
std::optional<Program> AtSize(const Program& program, int64_t size,
                              bool as_eager_call) {
  const Call& call = program.nodes().front().call();
  Program sized;
  for (const Operand& input : call.inputs()) {
    TensorType type = input.type;
    for (Dim& dim : type.shape) {
      Bindings bindings;
      for (const Atom* symbol : dim.Symbols()) bindings[symbol->id] = size;
      dim = dim.Bind(bindings);
    }
    sized.AddInput(as_eager_call ? EagerType(call.op(), input.index, type)
                                 : type);
  }
  const auto results = sized.AddCall(call.op().name, call.Arguments(),
                                     sized.inputs(), call.out_dtype());
  if (!results.ok()) return std::nullopt;
  for (const ValueId result : *results) Must(sized.AddOutput(result));
  return sized;
}

std::set<std::string> StubsOf(const std::vector<NeededKernel>& kernels) {
  std::set<std::string> stubs;
  for (const NeededKernel& kernel : kernels) stubs.insert(kernel.spec.Stub());
  return stubs;
}

// Lowering may choose among kernels by what it knows of sizes. No choice may
// lead outside what the entry has stored.
TEST(KernelsFor, CoverCallsOfAnySizeForEveryOperator) {
  std::set<const Op*> unchecked;
  for (const Op& op : AllOps()) unchecked.insert(&op);
  for (const auto& [place, program, coverage] : EveryEntry().entries) {
    if (!coverage.eager) continue;
    for (const Target& target : {HostTarget(), TargetNamed("cuda:sm_90")}) {
      const auto stored = StubsOf(Must(KernelsFor(*program, coverage, target)));
      for (const int64_t size : {0, 1, 3, 16, 4099}) {
        for (const bool eager : {false, true}) {
          const std::optional<Program> sized = AtSize(*program, size, eager);
          if (!sized) continue;
          const Blueprint blueprint = Must(Blueprint::Draw(
              *sized, {.lowering = {.target = target,
                                    .concurrency = 8,
                                    .specialize = !eager,
                                    .deterministic = size == 16}}));
          for (const auto& [spec, purpose] : blueprint.Kernels()) {
            EXPECT_TRUE(stored.contains(spec->General().Stub()))
                << place << " at size " << size << ": " << spec->ToString();
          }
          if (!eager) unchecked.erase(&sized->nodes().front().call().op());
        }
      }
    }
  }
  for (const Op* op : unchecked) {
    ADD_FAILURE() << op->name << " needs an entry of its own";
  }
}

TEST(Precompile, StoresEachKernelOnceAndCountsThem) {
  const TempFolder cache;
  Jit jit({.cache_folder = cache.path()});
  const char* entry =
      R"({"op": "one_hot", "inputs": ["i64[n]"], "attrs": {"num_classes": 3}})";
  const Manifest manifest =
      Must(Manifest::Parse(ManifestOf(absl::StrCat(entry, ",", entry))));
  std::vector<std::string> shown;
  const auto show = [&](size_t done, size_t total) {
    shown.push_back(absl::StrCat(done, "/", total));
  };
  EXPECT_THAT(Precompile(manifest, {HostTarget()}, jit,
                         {.threads = 4, .progress = show}),
              IsEmpty());
  // What knows the number of classes, and the general form.
  EXPECT_THAT(shown, ElementsAre("1/2", "2/2"));
  EXPECT_EQ(jit.stats().compiles, 2);
}

}  // namespace
}  // namespace sj
