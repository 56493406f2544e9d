// shapejit_bench [--device=NAME] [Google Benchmark's flags]

#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/benchmarks.h"

namespace bench {
namespace {

bool any_failed = false;

// Ends with each row's time beside that of its copy. With
// --benchmark_repetitions, these are medians.
class RatioReporter : public benchmark::ConsoleReporter {
 public:
  RatioReporter() : ConsoleReporter(OO_Tabular) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      if (!run.aggregate_name.empty() && run.aggregate_name != "median")
        continue;
      const std::string& name = run.run_name.function_name;
      const size_t slash = name.rfind('/');
      times_[name.substr(0, slash)][name.substr(slash + 1)] =
          run.GetAdjustedRealTime();
    }
  }

  void Finalize() override {
    std::printf("\n%-56s %12s %14s\n", "Row", "shapejit, us", "copy/shapejit");
    for (auto& [row, time] : times_) {
      if (time["shapejit"] == 0 || time["copy"] == 0) continue;
      std::printf("%-56s %12.1f %14.2f\n", row.c_str(), time["shapejit"],
                  time["copy"] / time["shapejit"]);
    }
  }

 private:
  std::map<std::string, std::map<std::string, double>> times_;
};

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  constexpr std::string_view kDeviceFlag = "--device=";
  std::string device_name = "cpu";
  if (argc > 1 && std::string_view(argv[argc - 1]).starts_with(kDeviceFlag)) {
    device_name = argv[--argc] + kDeviceFlag.size();
  }
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  {
    const shapejit::Device device(shapejit::Runtime(), device_name);
    RegisterOperators(device);
    RegisterBareLaunch(device);
  }
  RegisterOverheads(device_name);
  RegisterScaling(device_name);
  RegisterSoak(device_name);
  RatioReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  // Gives the devices back before static destructors run.
  benchmark::ClearRegisteredBenchmarks();
  return any_failed ? 1 : 0;
}

}  // namespace

benchmark::internal::Benchmark* Register(
    const std::string& name, std::function<void(benchmark::State&)> body) {
  const auto guarded = [body = std::move(body)](benchmark::State& state) {
    try {
      body(state);
    } catch (const std::exception& exception) {
      any_failed = true;
      state.SkipWithError(exception.what());
    }
  };
  return benchmark::RegisterBenchmark(name.c_str(), guarded)
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::Main(argc, argv);
  } catch (const std::exception& exception) {
    (void)std::fprintf(stderr, "%s\n", exception.what());
    return 1;
  }
}
