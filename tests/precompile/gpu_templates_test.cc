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
#include "session/runtime.h"
#include "session/settings.h"
#include "tests/precompile/every_kernel.h"
#include "tests/precompile/support.h"
#include "tools/check/cases.h"
#include "tools/check/trial.h"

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

// Passes work on, and notes which kernels it had.
class WatchedStream final : public Stream {
 public:
  explicit WatchedStream(Stream& real)
      : Stream(real.device(), real.fault_record()), real_(real) {}

  absl::Status Copy(void* to, const void* from, size_t bytes) override {
    return real_.Copy(to, from, bytes);
  }
  absl::Status Fill(void* to, uint8_t byte, size_t bytes) override {
    return real_.Fill(to, byte, bytes);
  }
  absl::Status Launch(const Kernel& kernel, Geometry geometry,
                      absl::Span<const std::byte> args) override {
    launched.insert(kernel.name);
    return real_.Launch(kernel, geometry, args);
  }
  absl::Status Record(Event& event) override { return real_.Record(event); }
  absl::Status Wait(Event& event) override { return real_.Wait(event); }
  absl::StatusOr<kernel::Fault> Synchronize(
      std::optional<std::chrono::nanoseconds> timeout) override {
    return real_.Synchronize(timeout);
  }

  std::set<std::string> launched;

 private:
  Stream& real_;
};

TEST(EveryKernel, IsLaunchedByTheCheckCommand) {
  Runtime runtime(Must(Settings::Resolve({})));
  Device& device = *Must(runtime.GetDevice("sim"));
  WatchedStream stream(device.default_stream());
  for (const CheckCase& test : CasesToCompare()) {
    const Plan plan = Must(runtime.Prepare(Must(test.ToProgram()), device, {}));
    const auto trial = Must(Trial::For(plan));
    Must(trial->FillInputs(test.index_limit));
    Must(trial->Queue(&stream));
  }
  std::set<std::string> missed;
  for (const auto& [stub, spec] : EveryKernel(device.info().target)) {
    for (const std::string& symbol : spec.Symbols()) {
      if (!stream.launched.contains(symbol)) missed.insert(symbol);
    }
  }
  // The first runs when its plan is prepared. The others are for deterministic
  // runtimes.
  EXPECT_THAT(missed, testing::ElementsAre("sj_Arange", "sj_BincountSerial",
                                           "sj_ScatterSerial"));
}

// The tests of Sm90 and Gfx942 compile all the entries, and other architectures
// take turns at them.
struct Architecture {
  const char* target;
  int turn;
  int driver_release = 0;

  friend void PrintTo(const Architecture& architecture, std::ostream* out) {
    *out << architecture.target;
  }
};
constexpr int kTurns = 5;

class EveryKernelOn : public testing::TestWithParam<Architecture> {};

TEST_P(EveryKernelOn, Compiles) {
  Target target = TargetNamed(GetParam().target);
  target.driver_release = GetParam().driver_release;
  SJ_SKIP_WITHOUT_COMPILER(target);
  Manifest manifest = EveryEntry();
  int number = 0;
  std::erase_if(manifest.entries, [&](const Manifest::Entry& /*entry*/) {
    return ++number % kTurns != GetParam().turn;
  });
  Jit jit(Settings::Resolve({.allow_compile = true}).value().jit);
  const auto threads = static_cast<int>(std::thread::hardware_concurrency());
  EXPECT_THAT(Precompile(manifest, {target}, jit, {threads}), IsEmpty());
  EXPECT_EQ(jit.stats().compiles + jit.stats().disk_hits,
            EveryKernel(target, manifest).size());
}

INSTANTIATE_TEST_SUITE_P(Vendors, EveryKernelOn,
                         testing::Values(Architecture{"cuda:sm_70", 0},
                                         Architecture{"cuda:sm_80", 1, 12},
                                         Architecture{"cuda:sm_120", 2},
                                         Architecture{"hip:gfx90a", 3},
                                         Architecture{"hip:gfx1030", 4}));

// CI has ROCm 6.3 there.
TEST(Gfx942, NoKernelUsesScratchMemory) {
  const ScopedVariable root("ROCM_PATH", SJ_ROCM_6);
  const Target target = TargetNamed("hip:gfx942");
  if (std::getenv("CI") == nullptr && !fs::exists(SJ_ROCM_6))
    GTEST_SKIP() << "needs ROCm 6";
  for (const auto& [stub, reply] :
       CompileEveryKernel(target, Must(ToolchainFor(target)))) {
    // In the code object's notes, which are MessagePack.
    const std::vector<absl::string_view> pieces =
        absl::StrSplit(reply.binary, ".private_segment_fixed_size");
    EXPECT_GT(pieces.size(), 1) << stub << reply.log;
    for (const absl::string_view piece : absl::MakeSpan(pieces).subspan(1)) {
      EXPECT_EQ(piece.front(), 0) << stub;
    }
  }
}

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

// By stub.
const std::map<std::string, CompileReply>& PtxOfEveryKernel() {
  const Target target = TargetNamed("cuda:sm_90");
  static const auto kReplies =
      CompileEveryKernel(target, ForPtx(ToolchainFor(target).value()));
  return kReplies;
}

// The PTX of each instance of a kernel, by stub. There must be one.
std::map<std::string, absl::string_view> PtxOf(absl::string_view name) {
  std::map<std::string, absl::string_view> instances;
  for (const auto& [stub, reply] : PtxOfEveryKernel()) {
    const absl::string_view ptx = reply.binary;
    EXPECT_FALSE(ptx.empty()) << reply.log;
    const size_t start = ptx.find(absl::StrCat(".entry sj_", name, "("));
    if (start == absl::string_view::npos) continue;
    instances[stub] = ptx.substr(start, ptx.find("\n}", start) - start);
  }
  EXPECT_FALSE(instances.empty()) << name;
  return instances;
}

TEST(Sm90, ConvertsNarrowFloatsInHardware) {
  SJ_SKIP_WITHOUT_COMPILER(TargetNamed("cuda:sm_90"));
  std::string all;
  for (const auto& [stub, ptx] : PtxOf("Map")) absl::StrAppend(&all, ptx);
  EXPECT_THAT(all, AllOf(HasSubstr("cvt.f32.f16"), HasSubstr("cvt.rn.f16.f32"),
                         HasSubstr("cvt.rn.bf16.f32")));
}

TEST(Sm90, NormsHaveLittleSharedMemoryBesidesWhatALaunchAsksFor) {
  SJ_SKIP_WITHOUT_COMPILER(TargetNamed("cuda:sm_90"));
  for (const auto& [stub, ptx] : PtxOf("NormalizeRows")) {
    const auto sizes = Captures(PtxOfEveryKernel().at(stub).binary,
                                R"(\.shared \.align \d+ \.b8 \w+\[(\d+)\])");
    EXPECT_THAT(sizes, Not(IsEmpty()));
    for (const std::string& bytes : sizes) EXPECT_LE(std::stoi(bytes), 2048);
  }
}

// These are the instructions that nvcc 13 makes of nvcuda::wmma, except that it
// loads bf16 by generic addresses.
TEST(Sm90, NarrowProductsAndNoOthersRunOnTensorCores) {
  SJ_SKIP_WITHOUT_COMPILER(TargetNamed("cuda:sm_90"));
  std::set<std::string> used;
  for (const char* name :
       {"TensorMatmul", "TensorMatmulByRows", "TensorMatmulByColumns",
        "TensorConvolve", "AttendOnTensorCores"}) {
    for (const auto& [stub, ptx] : PtxOf(name)) {
      EXPECT_THAT(LoopsOf(ptx), HasSubstr("wmma.mma")) << stub;
      for (const std::string& word :
           Captures(std::string(ptx), R"(wmma\.(\S+))"))
        used.insert(word);
    }
  }
  EXPECT_THAT(used,
              testing::UnorderedElementsAre(
                  "load.a.sync.aligned.row.m16n16k16.shared.f16",
                  "load.a.sync.aligned.row.m16n16k16.shared.bf16",
                  "load.b.sync.aligned.row.m16n16k16.shared.f16",
                  "load.b.sync.aligned.row.m16n16k16.shared.bf16",
                  "load.b.sync.aligned.col.m16n16k16.shared.f16",
                  "load.b.sync.aligned.col.m16n16k16.shared.bf16",
                  "load.c.sync.aligned.row.m16n16k16.shared.f32",
                  "store.d.sync.aligned.row.m16n16k16.shared.f32",
                  "mma.sync.aligned.row.row.m16n16k16.f32.f32",
                  "mma.sync.aligned.row.col.m16n16k16.f32.f32",
                  "mma.sync.aligned.row.row.m16n16k16.f32.bf16.bf16.f32",
                  "mma.sync.aligned.row.col.m16n16k16.f32.bf16.bf16.f32"));
  for (const auto& [stub, reply] : PtxOfEveryKernel()) {
    EXPECT_THAT(reply.binary, Not(HasSubstr("tf32"))) << stub;
  }
}

TEST(Sm90, StreamingLoopsMoveSixteenBytesAtATime) {
  SJ_SKIP_WITHOUT_COMPILER(TargetNamed("cuda:sm_90"));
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
                        {"BincountShared", kLoad},
                        {"NormalizeRows", kLoad},
                        {"NormalizeRows", kStore},
                        {"ReduceRows", kLoad, "kRun = 4"},
                        {"ReduceRows", kLoad, "BFloat16"},
                        {"ThinMatmul", kLoad},
                        {"QuantizedMatmul", kLoad},
                        {"AttendByRows", kLoad},
                        {"TensorMatmulByRows", kLoad},
                        {"TensorMatmulByColumns", kLoad},
                        {"TensorConvolve", kLoad},
                        {"AttendOnTensorCores", kLoad}};
  for (const auto& [name, access, only_with, unless_with] : rules) {
    int checked = 0;
    for (const auto& [stub, ptx] : PtxOf(name)) {
      if (!absl::StrContains(stub, only_with) ||
          (unless_with != nullptr && absl::StrContains(stub, unless_with))) {
        continue;
      }
      EXPECT_THAT(LoopsOf(ptx), testing::ContainsRegex(access))
          << name << " in\n"
          << stub;
      ++checked;
    }
    EXPECT_GT(checked, 0) << name;
  }
}

}  // namespace
}  // namespace sj
