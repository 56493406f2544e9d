// From a run to a manifest, and from there to a run that cannot compile.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "session/recorder.h"
#include "session/runtime.h"
#include "tests/precompile/support.h"
#include "tests/support/concurrency.h"
#include "tools/precompile_command.h"

namespace sj {
namespace {

constexpr const char* kChain = R"({
    "inputs": ["x: f32[n]"], "constants": ["c: f32[]"], "outputs": ["z"],
    "nodes": [{"op": "fmod", "inputs": ["x", 4], "outputs": ["y"]},
              {"op": "fmod", "inputs": ["y", "x"], "outputs": ["z"]}]})";

template <typename T, size_t kCount>
TensorView VectorOf(std::array<T, kCount>& elements, const int64_t& size,
                    const int64_t* stride = nullptr) {
  return {.data = reinterpret_cast<std::byte*>(elements.data()),
          .sizes = &size,
          .strides = stride,
          .rank = 1,
          .dtype = sizeof(T) == 4 ? DType::kF32 : DType::kF64};
}

absl::StatusOr<void*> RefuseToAllocate(int /*index*/,
                                       const TensorView& /*view*/) {
  return absl::InternalError("not expected");
}

Device& CpuOf(Runtime& runtime) { return *Must(runtime.GetDevice("cpu")); }

// The output has another dtype than the operator's result.
absl::Status CallWithWideOutput(Runtime& runtime, int64_t size) {
  std::array<float, 3> in = {7, -8, 9.5};
  std::array<double, 3> out = {};
  SJ_RETURN_IF_ERROR(runtime.eager().Run(
      CpuOf(runtime),
      {"fmod",
       {{"other", 4.0}, {"input", TensorArgument{0}}},
       {{VectorOf(in, size)}, {VectorOf(out, size)}, RefuseToAllocate}}));
  EXPECT_EQ(out[0], size > 0 ? 3 : 0);
  return absl::OkStatus();
}

// The operator copies a strided tensor first, with a kernel of its own.
absl::Status CallWithStridedInput(Runtime& runtime, int64_t size) {
  std::array<float, 6> in = {1, 0, 2, 0, 3, 0};
  std::array<float, 3> out = {};
  const int64_t stride = 2;
  const std::array<int64_t, 2> shape = {1, size};
  TensorView result = VectorOf(out, shape[0]);
  result.rank = 2;
  SJ_RETURN_IF_ERROR(runtime.eager().Run(
      CpuOf(runtime),
      {"chunk_cat",
       {{"", TensorList{0, 1}}, {"", int64_t{0}}, {"", int64_t{1}}},
       {{VectorOf(in, size, &stride)}, {result}, RefuseToAllocate}}));
  EXPECT_EQ(out[1], size > 1 ? 2 : 0);
  return absl::OkStatus();
}

absl::Status PrepareChain(Runtime& runtime, int64_t size) {
  Program program;
  static constexpr float kDivisor = 4;
  std::vector<ValueId> values = {
      Must(program.AddInput(size == 3 ? "f32[n]"
                                      : absl::StrCat("f32[", size, "]"))),
      Must(program.AddConstant({DType::kF32},
                               reinterpret_cast<const std::byte*>(&kDivisor)))};
  for (const char* op : {"fmod", "eq"}) {
    values[0] = Must(program.AddCall(
        op, {{"", TensorArgument{0}}, {"", TensorArgument{1}}}, values))[0];
  }
  Must(program.AddOutput(values[0]));
  return runtime.Prepare(program, CpuOf(runtime), {}).status();
}

// One that no other number gives.
Program NumberedProgram(int number) {
  return ProgramOf(absl::StrCat(R"({"op": "logical_not", "inputs": ["bool[)",
                                number, R"(]"]})"));
}

class Recording : public testing::Test {
 protected:
  // Turns the manifest into a bundle, and has nothing but that.
  Settings Serving() const {
    Jit jit(Must(Settings::Resolve({})).jit);
    const std::string bundle = folder_ / "bundle";
    EXPECT_THAT(RunPrecompile({manifest_, {HostTarget()}, bundle, 2}, jit),
                IsEmpty());
    return Must(Settings::Resolve(
        {.cache_folder = "", .allow_compile = false, .bundles = bundle}));
  }

  size_t EntryCount() const {
    const Manifest manifest = Must(Manifest::Parse(ReadFile(manifest_)));
    for (const Manifest::Entry& entry : manifest.entries) {
      Must(entry.program.status());
    }
    return manifest.entries.size();
  }

  const TempFolder folder_;
  const std::string manifest_ = folder_ / "manifest.json";
};

TEST_F(Recording, ThenPrecompilingLeavesNoMissAtAnySize) {
  Runtime recording(Must(Settings::Resolve({.record = manifest_})));
  for (const auto run :
       {CallWithWideOutput, CallWithStridedInput, PrepareChain}) {
    Must(run(recording, 3));
  }
  EXPECT_EQ(EntryCount(), 3);
  Runtime serving(Serving());
  for (const int64_t size : {0, 1, 2, 3}) {
    SJ_EXPECT_OK(CallWithWideOutput(serving, size));
    SJ_EXPECT_OK(PrepareChain(serving, size));
    SJ_EXPECT_OK(CallWithStridedInput(serving, size));
  }
  EXPECT_GT(serving.stats().bundle_hits, 0);
}

TEST_F(Recording, TheEntryThatAMissNamesMendsIt) {
  for (const auto run :
       {CallWithWideOutput, CallWithStridedInput, PrepareChain}) {
    WriteFile(manifest_, ManifestOf(""));
    Runtime before(Serving());
    const absl::Status miss = run(before, 3);
    SJ_EXPECT_ERROR(miss, kCacheMissError, "needs this manifest entry");
    const absl::string_view message = miss.message();
    WriteFile(manifest_, ManifestOf(message.substr(message.find('\n'))));
    Runtime after(Serving());
    SJ_EXPECT_OK(run(after, 3));
  }
}

TEST_F(Recording, ALongProgramsMissIsShortAndItsEntryIsRecorded) {
  Program program;
  ValueId value = Must(program.AddInput("bool[n]"));
  for (int i = 0; i < 300; ++i) {
    value = Must(
        program.AddCall("logical_not", {{"", TensorArgument{0}}}, {value}))[0];
  }
  Must(program.AddOutput(value));
  for (const std::string& record : {std::string(), manifest_}) {
    Runtime runtime(Must(Settings::Resolve(
        {.cache_folder = "", .allow_compile = false, .record = record})));
    const absl::Status miss =
        runtime.Prepare(program, CpuOf(runtime), {}).status();
    SJ_EXPECT_ERROR(miss, kCacheMissError, "of 300 nodes");
    SJ_EXPECT_ERROR(miss, kCacheMissError,
                    record.empty() ? "SHAPEJIT_RECORD" : "manifest.json");
    EXPECT_LT(miss.message().size(), 2000);
  }
  EXPECT_EQ(Must(Manifest::Parse(ReadFile(manifest_)))
                .entries.at(0)
                .program->nodes()
                .size(),
            300);
}

TEST_F(Recording, ValuesThatChangeNoKernelAddNoEntry) {
  Recorder recorder(manifest_, {});
  for (const char* other : {"1", "2", "3", R"("i64[n]")"}) {
    const Program program = ProgramOf(
        absl::StrCat(R"({"op": "fmod", "inputs": ["i64[n]", )", other, "]}"));
    Must(recorder.Note(program, {.eager = true}, absl::OkStatus()));
  }
  recorder.Note(ProgramOf(kChain), {}, Error(kCompileError)).IgnoreError();
  EXPECT_EQ(EntryCount(), 2);
}

TEST_F(Recording, CallsThatDifferInMoreThanAValueEachGetAnEntry) {
  Recorder recorder(manifest_, {});
  const auto adds = [&](const char* call) {
    const size_t before = EntryCount();
    const Manifest::Entry entry =
        EntryOf(absl::StrCat(R"({"op": )", call, "}"));
    Must(recorder.Note(Must(entry.program), entry.coverage, absl::OkStatus()));
    return EntryCount() > before;
  };
  Must(Recorder::Start(manifest_));
  for (const char* call :
       {R"("mul", "inputs": ["i32[n]", 2])",
        R"("mul", "inputs": ["i32[n]", 2.0])",
        R"("mul", "inputs": ["i32[n]", 2], "strided": true)",
        R"("sum", "inputs": ["f32[n,m]"])",
        R"("sum", "inputs": ["f32[n,m]"], "attrs": {"dim": 0})",
        R"("sum", "inputs": ["f32[n,m]"], "attrs": {"dim": 1})",
        R"("reshape", "inputs": ["f32[n]"], "attrs": {"shape": [2, -1]})",
        R"("reshape", "inputs": ["f32[n]"], "attrs": {"shape": [2, 2, -1]})",
        R"("slice", "inputs": ["f32[n]"], "attrs": {"dim": 0, "start": 1})",
        R"("one_hot", "inputs": ["i64[n]"], "attrs": {"num_classes": 3})"}) {
    EXPECT_TRUE(adds(call)) << call;
  }
  for (const char* call :
       {R"("mul", "inputs": ["i32[n]", 3.5])",
        R"("reshape", "inputs": ["f32[n]"], "attrs": {"shape": [3, -1]})",
        R"("slice", "inputs": ["f32[n]"], "attrs": {"dim": 0, "start": 7})",
        R"("one_hot", "inputs": ["i64[n]"], "attrs": {"num_classes": 9})"}) {
    EXPECT_FALSE(adds(call)) << call;
  }
}

TEST_F(Recording, AFileThatCannotBeReplacedIsRefusedAtTheStart) {
  WriteFile(manifest_, ManifestOf(kChain));
  const pid_t child = StartChild([&] {
    const rlimit limit = {0, 0};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    SJ_EXPECT_ERROR(Recorder::Start(manifest_), kFileError, "ulimit -f");
  });
  EXPECT_EQ(ExitStatusOf(child), 0);
  EXPECT_EQ(ReadFile(manifest_), ManifestOf(kChain));
}

TEST_F(Recording, CreatesTheTargetOfALinkAndKeepsItsMode) {
  fs::create_symlink("manifest.json", folder_ / "link");
  Recorder recorder(Must(Recorder::Start(folder_ / "link")), {});
  fs::permissions(manifest_, fs::perms::all);
  Must(recorder.Note(NumberedProgram(1), {}, absl::OkStatus()));
  EXPECT_EQ(EntryCount(), 1);
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_EQ(fs::status(manifest_).permissions(), fs::perms::all);
  fs::create_symlink("loop", folder_ / "loop");
  SJ_EXPECT_ERROR(Recorder::Start(folder_ / "loop"), kFileError, "form a loop");
}

TEST_F(Recording, ProcessesAndThreadsLoseAndRepeatNothing) {
  constexpr int kProcesses = 4;
  constexpr int kEach = 10;
  std::array<pid_t, kProcesses> children{};
  for (int process = 0; process < kProcesses; ++process) {
    children[process] = StartChild([&] {
      Recorder recorder(Must(Recorder::Start(manifest_)), {}, kPatience);
      OnThreads(2, [&](int thread) {
        // One thread records what the other processes do too.
        const int first = thread * (process + 1) * kEach;
        for (int i = first; i < first + kEach; ++i) {
          Must(recorder.Note(NumberedProgram(i), {}, absl::OkStatus()));
        }
      });
    });
  }
  for (const pid_t child : children) EXPECT_EQ(ExitStatusOf(child), 0);
  EXPECT_EQ(EntryCount(), (kProcesses + 1) * kEach);
  EXPECT_THAT(folder_.Names(), ElementsAre("manifest.json"));
}

TEST_F(Recording, AKilledProcessLeavesAWholeManifestAndNoLock) {
  Must(Recorder::Start(manifest_));
  for (int round = 0; round < 5; ++round) {
    const size_t before = EntryCount();
    const pid_t child = StartChild([&] {
      Recorder recorder(manifest_, {});
      for (int i = round * 1000000;; ++i) {
        Must(recorder.Note(NumberedProgram(i), {}, absl::OkStatus()));
      }
    });
    EXPECT_TRUE(Eventually([&] { return EntryCount() > before; }));
    kill(child, SIGKILL);
    EXPECT_EQ(ExitStatusOf(child), 128 + SIGKILL);
    EXPECT_GT(EntryCount(), before);
  }
}

TEST_F(Recording, ALockThatIsNotGivenUpCostsOneWarningAndNoEntry) {
  Must(Recorder::Start(manifest_));
  std::vector<std::string> warnings;
  const auto log = [&](LogLevel, const std::string& line) {
    warnings.push_back(line);
  };
  {
    Recorder recorder(manifest_, {LogLevel::kWarning, log},
                      std::chrono::milliseconds(5));
    const File holder(open(manifest_.c_str(), O_RDWR | O_CLOEXEC));
    ASSERT_EQ(flock(holder.descriptor(), LOCK_EX), 0);
    for (const int number : {1, 2}) {
      Must(recorder.Note(NumberedProgram(number), {}, absl::OkStatus()));
    }
    EXPECT_EQ(EntryCount(), 0);
  }
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("keeps it locked")));
  EXPECT_EQ(EntryCount(), 2);
  EXPECT_THAT(folder_.Names(), ElementsAre("manifest.json"));
}

TEST_F(Recording, EntriesOutlastAProcessThatNeverGotTheLock) {
  Must(Recorder::Start(manifest_));
  {
    const File holder(open(manifest_.c_str(), O_RDWR | O_CLOEXEC));
    ASSERT_EQ(flock(holder.descriptor(), LOCK_EX), 0);
    const pid_t child = StartChild([&] {
      Recorder recorder(manifest_, {}, /*patience=*/{});
      const Manifest::Entry entry =
          EntryOf(R"({"op": "fmod", "inputs": ["f32[n]", 4.0], "out": "f64"})");
      Must(recorder.Note(*entry.program, entry.coverage, absl::OkStatus()));
      (void)raise(SIGKILL);
    });
    ASSERT_EQ(ExitStatusOf(child), 128 + SIGKILL);
  }
  EXPECT_EQ(EntryCount(), 0);
  Runtime serving(Serving());
  SJ_EXPECT_OK(CallWithWideOutput(serving, 3));
  Must(Recorder::Start(manifest_));
  EXPECT_EQ(EntryCount(), 1);
  EXPECT_THAT(folder_.Names(), ElementsAre("bundle", "manifest.json"));
}

TEST_F(Recording, WaitingEntriesThatAreUnsoundStopPrecompilingButNoRecording) {
  const std::string waiting = manifest_ + ".waiting";
  fs::create_directory(waiting);
  WriteFile(waiting + "/a.json", "{");
  WriteFile(waiting + "/b.json", kChain);
  Jit jit({});
  const auto expect = [&](fs::perms mode, size_t entries, const char* error) {
    fs::permissions(waiting, mode);
    Must(Recorder::Start(manifest_));
    EXPECT_EQ(EntryCount(), entries);
    EXPECT_THAT(
        MessageOf(RunPrecompile({manifest_, {HostTarget()}}, jit).at(0)),
        HasSubstr(error));
  };
  expect(fs::perms::all, 0, "only you or the manifest's owner");
  expect(fs::perms::owner_all, 1, "a.json");
}

TEST_F(Recording, EntriesWithNowhereToGoCostOneWarningAndAreTriedAgain) {
  std::vector<std::string> warnings;
  {
    Recorder recorder(Must(Recorder::Start(manifest_)),
                      {LogLevel::kWarning, [&](LogLevel, const auto& line) {
                         warnings.push_back(line);
                       }});
    fs::remove_all(folder_.path());
    for (const int number : {1, 2}) {
      Must(recorder.Note(NumberedProgram(number), {}, absl::OkStatus()));
    }
    fs::create_directory(folder_.path());
  }
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("No such file"),
                                          HasSubstr("record again"))));
  EXPECT_EQ(EntryCount(), 2);
}

TEST_F(Recording, NeverTouchesWhatIsNoManifest) {
  for (const char* text :
       {"notes", "[]", R"({"version": 2, "kernels": []})", " "}) {
    WriteFile(manifest_, text);
    SJ_EXPECT_ERROR(Recorder::Start(manifest_), kValueError, "left as it is");
    Must(Recorder(manifest_, {}).Note(NumberedProgram(1), {}, {}));
    EXPECT_EQ(ReadFile(manifest_), text);
  }
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  SJ_EXPECT_ERROR(Recorder::Start(folder_ / "pipe"), kFileError, "not a file");
  SJ_EXPECT_ERROR(Recorder::Start(folder_ / "no/x"), kFileError, "cannot open");
}

TEST_F(Recording, WritesThroughALink) {
  WriteFile(manifest_, ManifestOf(kChain));
  fs::create_symlink(manifest_, folder_ / "link");
  Recorder recorder(Must(Recorder::Start(folder_ / "link")), {});
  Must(recorder.Note(NumberedProgram(1), {}, absl::OkStatus()));
  EXPECT_EQ(EntryCount(), 2);
  EXPECT_THAT(ReadFile(manifest_), HasSubstr(kChain));
}

}  // namespace
}  // namespace sj
