// The GPU templates under the vendors' real compilers. Nothing is run.

#include <map>
#include <ostream>
#include <regex>
#include <set>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "jit/embedded_templates.h"
#include "session/precompile.h"
#include "session/settings.h"
#include "tests/precompile/every_kernel.h"
#include "tests/precompile/support.h"

namespace sj {
namespace {

// The first group of each match.
std::vector<std::string> Captures(const std::string& text,
                                  const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1),
          std::sregex_token_iterator()};
}

TEST(EveryKernel, ReachesEveryOperator) {
  std::set<const Op*> reached;
  for (const Manifest::Entry& entry : EveryEntry().entries) {
    for (const Node& node : entry.program->nodes())
      reached.insert(&node.call().op());
  }
  for (const Op& op : AllOps()) {
    EXPECT_TRUE(reached.contains(&op))
        << op.name << " needs an entry; run scripts/operators";
  }
}

TEST(EveryKernel, ReachesEveryGpuTemplateAndEveryKernelInIt) {
  std::set<const Template*> headers;
  std::set<std::string> symbols;
  for (const auto& [stub, spec] : EveryKernel(TargetNamed("cuda:sm_90"))) {
    const auto used = TemplatesUsedBy(spec.headers()).value();
    headers.insert(used.begin(), used.end());
    for (const std::string& symbol : spec.Symbols()) symbols.insert(symbol);
  }
  std::set<std::string> defined;
  for (const Template& header : EmbeddedTemplates()) {
    if (!absl::StartsWith(header.path, "gpu/")) continue;
    EXPECT_TRUE(headers.contains(&header)) << header.path << " needs an entry";
    for (
        const std::string& name : Captures(
            std::string(header.text),
            R"(<typename C>\s+SJ_INLINE void (\w+)\(\s*const [\w:]+& \w*args\))")) {
      defined.insert("sj_" + name);
    }
  }
  EXPECT_THAT(symbols, testing::ContainerEq(defined));
}

// A vendor's architectures take turns at the entries. The tests of Sm90 compile
// them all.
struct Architecture {
  const char* target;
  int turn;
  int turns;

  friend void PrintTo(const Architecture& architecture, std::ostream* out) {
    *out << architecture.target;
  }
};

class EveryKernelOn : public testing::TestWithParam<Architecture> {};

TEST_P(EveryKernelOn, Compiles) {
  const Target target = TargetNamed(GetParam().target);
  SJ_SKIP_WITHOUT_COMPILER(target);
  Manifest manifest = EveryEntry();
  int number = 0;
  std::erase_if(manifest.entries, [&](const Manifest::Entry& /*entry*/) {
    return ++number % GetParam().turns != GetParam().turn;
  });
  Jit jit(Settings::Resolve({.allow_compile = true}).value().jit);
  const auto threads = static_cast<int>(std::thread::hardware_concurrency());
  EXPECT_THAT(Precompile(manifest, {target}, jit, {threads}), IsEmpty());
  EXPECT_EQ(jit.stats().compiles + jit.stats().disk_hits,
            EveryKernel(target, manifest).size());
}

INSTANTIATE_TEST_SUITE_P(Vendors, EveryKernelOn,
                         testing::Values(Architecture{"cuda:sm_80", 0, 2},
                                         Architecture{"cuda:sm_120", 1, 2},
                                         Architecture{"hip:gfx90a", 0, 2},
                                         Architecture{"hip:gfx1030", 1, 2}));

TEST(Sm90, NoKernelSpillsOrHasAStackFrame) {
  const Target target = TargetNamed("cuda:sm_90");
  SJ_SKIP_WITHOUT_COMPILER(target);
  Toolchain toolchain = ToolchainFor(target).value();
  toolchain.options.emplace_back("--ptxas-options=-v");
  for (const auto& [stub, reply] : CompileEveryKernel(target, toolchain)) {
    // One line for each kernel, and for each function that is not inlined.
    const auto lines = Captures(reply.log, R"((\d+ bytes stack frame.*))");
    EXPECT_GE(lines.size(), Captures(stub, "(SJ_KERNEL)").size()) << reply.log;
    EXPECT_THAT(lines, testing::Each("0 bytes stack frame, 0 bytes spill "
                                     "stores, 0 bytes spill loads"))
        << stub << reply.log;
  }
}

// The instructions of a kernel's PTX that lie between a label and a branch back
// to it.
std::string LoopsOf(absl::string_view kernel) {
  std::map<absl::string_view, const char*> labels;
  std::string loops;
  for (const absl::string_view line : absl::StrSplit(kernel, '\n')) {
    if (absl::EndsWith(line, ":"))
      labels[line.substr(0, line.size() - 1)] = line.data();
    const size_t label = line.find("$L");
    if (!absl::StrContains(line, "bra") || label == absl::string_view::npos)
      continue;
    const auto start = labels.find(line.substr(label, line.find(';') - label));
    if (start != labels.end()) loops.append(start->second, line.data());
  }
  return loops;
}

TEST(Sm90, StreamingLoopsMoveSixteenBytesAtATime) {
  const Target target = TargetNamed("cuda:sm_90");
  SJ_SKIP_WITHOUT_COMPILER(target);
  constexpr const char* kLoad = R"(ld\.global(\.nc)?\.(v4\..32|v2\..64))";
  constexpr const char* kStore = R"(st\.global\.(v4\..32|v2\..64))";
  constexpr const char* kEither =
      R"((ld|st)\.global(\.nc)?\.(v4\..32|v2\..64))";
  constexpr const char* kHalfLoad = R"(ld\.global(\.nc)?\.(v2\..32|.64))";
  // A map's packs are 16 bytes of its widest type, even if that is a scalar's.
  constexpr const char* kWideScalar = "BFloat16, BFloat16, float>";
  struct Rule {
    const char* kernel;
    const char* access;
    const char* only_with = "";  // In the stub.
    const char* unless_with = nullptr;
  };
  // The other kernels go where indices send them, an element at a time.
  const Rule rules[] = {{"Map", kEither, "", kWideScalar},
                        {"Map", kHalfLoad, kWideScalar},
                        {"Map", kLoad, "Fmod"},
                        {"Map", kStore, "Fmod"},
                        {"MapSum", kLoad},
                        {"OneHot", kStore},
                        {"Largest", kLoad},
                        {"CheckIndices", kLoad},
                        {"BincountGlobal", kLoad},
                        {"BincountShared", kLoad}};
  const auto replies =
      CompileEveryKernel(target, ForPtx(ToolchainFor(target).value()));
  for (const auto& [name, access, only_with, unless_with] : rules) {
    int checked = 0;
    for (const auto& [stub, reply] : replies) {
      const absl::string_view ptx = reply.binary;
      ASSERT_FALSE(ptx.empty()) << reply.log;
      const size_t start = ptx.find(absl::StrCat(".entry sj_", name, "("));
      if (start == absl::string_view::npos ||
          !absl::StrContains(stub, only_with) ||
          (unless_with != nullptr && absl::StrContains(stub, unless_with))) {
        continue;
      }
      const size_t end = ptx.find("\n}", start);
      EXPECT_THAT(LoopsOf(ptx.substr(start, end - start)),
                  testing::ContainsRegex(access))
          << name << " in\n"
          << stub;
      ++checked;
    }
    EXPECT_GT(checked, 0) << name;
  }
}

}  // namespace
}  // namespace sj
