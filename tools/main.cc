// The shapejit command.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <exception>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cache/bundle.h"
#include "ops/core/documentation.h"
#include "runtime/cpu/cores.h"
#include "session/runtime.h"
#include "tools/cache_command.h"
#include "tools/check/check.h"
#include "tools/commands.h"
#include "tools/precompile_command.h"
#include "tools/words.h"

namespace sj {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

struct Flags {
  std::string op;
  std::vector<std::string> words;
  std::vector<std::string> outputs;
  std::string device = "cpu";
  bool stats = false;
  bool all = false;
  std::vector<std::string> cases;
  bool untimed = false;
  std::string manifest;
  std::vector<std::string> targets;
  std::optional<std::string> bundle;
  int jobs = UsableCores();
};

int Fail(int exit_status, absl::string_view message) {
  std::cerr << "shapejit: " << message << '\n';
  return exit_status;
}

int Print(const absl::StatusOr<std::string>& text) {
  if (!text.ok()) return Fail(kFailure, text.status().message());
  if (std::cout << *text << std::flush) return 0;
  return Fail(kFailure, "cannot write to standard output");
}

// Calls command(Runtime&), which returns the exit status.
template <typename Command>
int WithRuntime(Command command) {
  auto settings = Settings::Resolve({.default_log_level = LogLevel::kWarning});
  if (!settings.ok()) return Fail(kWrongCall, settings.status().message());
  Runtime runtime(*std::move(settings));
  return command(runtime);
}

// Calls command(const Op&, const ParsedWords&), which returns the exit status.
template <typename Command>
int WithCall(const Flags& flags, Command command) {
  const absl::StatusOr<const Op*> op = FindOp(flags.op);
  if (!op.ok()) return Fail(kWrongCall, op.status().message());
  for (const std::string& word : flags.words) {
    if (word.starts_with("--"))
      return Fail(kWrongCall, "unknown option " + Quote(word));
  }
  const absl::StatusOr<ParsedWords> words = ParseWords(**op, flags.words);
  if (!words.ok()) return Fail(kWrongCall, words.status().message());
  return command(**op, *words);
}

int Run(const Flags& flags) {
  return WithCall(flags, [&](const Op& op, const ParsedWords& words) {
    if (!flags.outputs.empty() && flags.outputs.size() != op.result_count) {
      return Fail(kWrongCall,
                  absl::StrCat(op.name, ": the number of -o must be ",
                               op.result_count, ", one for each result"));
    }
    return WithRuntime([&](Runtime& runtime) {
      const int exit_status =
          Print(RunOperator(runtime, flags.device, op, words, flags.outputs));
      if (flags.stats) {
        const JitStats stats = runtime.stats();
        std::cerr << absl::StrFormat(
            "compiles=%d disk_hits=%d memory_hits=%d compile_seconds=%.3f "
            "bundle_hits=%d remote_hits=%d\n",
            stats.compiles, stats.disk_hits, stats.memory_hits,
            stats.compile_seconds, stats.bundle_hits, stats.remote_hits);
      }
      return exit_status;
    });
  });
}

int Infer(const Flags& flags) {
  return WithCall(flags, [](const Op& op, const ParsedWords& words) {
    return Print(InferOperator(op, words));
  });
}

int Ops(const Flags& flags) {
  if (flags.all) return Print(DescribeAllOperators());
  if (flags.op.empty()) return Print(ListOperators());
  const absl::StatusOr<const Op*> op = FindOp(flags.op);
  if (!op.ok()) return Fail(kWrongCall, op.status().message());
  return Print(DescribeOperator(**op));
}

int Devices(const Flags& /*flags*/) {
  return WithRuntime(
      [](Runtime& runtime) { return Print(ListDevices(runtime)); });
}

int Check(const Flags& flags) {
  return WithRuntime([&](Runtime& runtime) {
    std::cout << "shapejit " SJ_VERSION "\n";
    const absl::StatusOr<bool> passed = CheckDevice(
        runtime, {flags.device, flags.cases, !flags.untimed}, std::cout);
    if (passed.ok()) return *passed ? 0 : kFailure;
    return Fail(passed.status().code() == kValueError ? kWrongCall : kFailure,
                passed.status().message());
  });
}

int Precompile(const Flags& flags) {
  PrecompileRequest request = {
      .source = flags.manifest, .bundle = flags.bundle, .threads = flags.jobs};
  for (const std::string& text : flags.targets) {
    absl::StatusOr<Target> target = ParseTarget(text);
    if (!target.ok()) return Fail(kWrongCall, target.status().message());
    request.targets.push_back(*std::move(target));
  }
  if (request.bundle && request.bundle->empty()) {
    return Fail(kWrongCall, "-o needs the name of a file");
  }
  // A file that cannot be read gets an error that says so, below.
  if (request.targets.empty() && !Bundle::IsAt(request.source) &&
      access(request.source.c_str(), R_OK) == 0) {
    return Fail(kWrongCall, "--target is required, since " +
                                Quote(request.source) + " is not a bundle");
  }
  // These variables are meant for the programs that use the result.
  const auto settings =
      Settings::Resolve({.allow_compile = true,
                         .bundles = "",
                         .record = "",
                         .default_log_level = LogLevel::kWarning});
  if (!settings.ok()) return Fail(kWrongCall, settings.status().message());
  Jit jit(settings->jit);
  const std::vector<absl::Status> failures = RunPrecompile(request, jit);
  for (const absl::Status& failure : failures)
    Fail(kFailure, failure.message());
  if (!failures.empty()) return kFailure;
  const JitStats stats = jit.stats();
  if (request.bundle) {
    return Print(absl::StrFormat("wrote %s: %d compiled, %d from the cache\n",
                                 *request.bundle, stats.compiles,
                                 stats.disk_hits + stats.remote_hits));
  }
  return Print(absl::StrFormat("%d compiled, %d already in %s\n",
                               stats.compiles, stats.disk_hits,
                               settings->jit.cache_folder.native()));
}

int Main(int argc, char** argv) {
  CLI::App app(SJ_DESCRIPTION, "shapejit");
  app.set_version_flag("--version", SJ_VERSION);
  app.require_subcommand(0, 1);
  Flags flags;
  int exit_status = 0;
  const auto add = [&](const char* name, int (*command)(const Flags&),
                       const char* help) {
    return app.add_subcommand(name, help)->callback([&, command] {
      flags.words = app.remaining(/*recurse=*/true);
      std::erase(flags.words, "--");
      exit_status = command(flags);
    });
  };

  CLI::App* run = add("run", Run, "Run an operator on .npy files");
  run->add_option("op", flags.op, "The operator")->required();
  // As a positional option, [1,2] would be split and -inf taken for a flag.
  run->allow_extras()->footer(
      "After the operator come its tensors in order (x.npy, 'f32:[1,2]' or a "
      "scalar),\nand its attributes as name=value.");
  run->add_option("-o,--output", flags.outputs,
                  "The .npy file for a result; without it, results are printed")
      ->allow_extra_args(false);
  run->add_option("--device", flags.device, "As `shapejit devices` lists it")
      ->capture_default_str();
  run->add_flag("--stats", flags.stats, "Report compiles and cache hits");

  CLI::App* infer =
      add("infer", Infer, "Show an operator's result types and guards");
  infer->add_option("op", flags.op, "The operator")->required();
  infer->allow_extras()->footer(
      "After the operator come its types in order ('f32[n,-1,3]' or a "
      "scalar),\nand its attributes as name=value.");

  CLI::App* ops = add("ops", Ops, "List the operators, or describe one");
  ops->add_flag("--all", flags.all, "Describe every operator")
      ->excludes(ops->add_option("op", flags.op, "The operator"));

  add("devices", Devices,
      "Show which devices are usable, and why others are not");

  CLI::App* check =
      add("check", Check,
          "Compare a device's kernels with the CPU's, and time a few");
  check->add_option("cases", flags.cases,
                    "Only those whose names start so, as in product or time");
  check->add_option("--device", flags.device, "As `shapejit devices` lists it")
      ->capture_default_str();
  check->add_flag("--untimed", flags.untimed,
                  "Only compare, which takes little memory");

  CLI::App* precompile =
      add("precompile", Precompile,
          "Compile a manifest's kernels into the cache or a bundle");
  precompile
      ->add_option("manifest", flags.manifest,
                   "A JSON file, or a bundle to rebuild")
      ->required();
  precompile->add_option(
      "-o,--output", flags.bundle,
      "The bundle to write; without it, the cache is filled");
  precompile
      ->add_option("--target", flags.targets,
                   "As in cpu, cpu:x86-64-v3, cuda:sm_90 or hip:gfx90a; may be "
                   "repeated. By default, those of the bundle to rebuild")
      ->allow_extra_args(false);
  precompile
      ->add_option("-j,--jobs", flags.jobs,
                   "How many compiles run at once; by default, one a core")
      ->check(CLI::Range(1, kMaxThreads));

  AddCacheCommand(app, exit_status);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongCall;
  }
  if (!app.get_subcommands().empty()) return exit_status;
  std::cerr << app.help();
  return kWrongCall;
}

}  // namespace
}  // namespace sj

int main(int argc, char** argv) {
  // A file size limit then fails the write, and the partial file is removed.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  try {
    return sj::Main(argc, argv);
  } catch (const std::exception& exception) {
    return sj::Fail(sj::kFailure, exception.what());
  }
}
