#include "tools/check/check.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <limits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "jit/toolchain.h"
#include "tools/check/cases.h"
#include "tools/check/samples.h"
#include "tools/check/trial.h"

namespace sj {
namespace {

using PendingPlan = std::future<absl::StatusOr<Plan>>;

// Compiling is most of the time, so all cases do that side by side.
PendingPlan StartPreparing(Runtime& runtime, const CheckCase& test,
                           Device& device) {
  return std::async(std::launch::async, [&]() -> absl::StatusOr<Plan> {
    SJ_ASSIGN_OR_RETURN(const Program program, test.ToProgram());
    return runtime.Prepare(program, device, {});
  });
}

absl::StatusOr<std::vector<HostArray>> ResultsOf(const CheckCase& test,
                                                 PendingPlan pending) {
  SJ_ASSIGN_OR_RETURN(const Plan plan, pending.get());
  SJ_ASSIGN_OR_RETURN(const auto trial, Trial::For(plan));
  SJ_RETURN_IF_ERROR(trial->FillInputs(test.index_limit));
  SJ_RETURN_IF_ERROR(trial->Queue());
  return trial->ReadOutputs();
}

// The worst Disagreement of its results.
absl::StatusOr<double> Compare(const CheckCase& test, PendingPlan ours,
                               PendingPlan theirs) {
  SJ_ASSIGN_OR_RETURN(const auto actual, ResultsOf(test, std::move(ours)));
  SJ_ASSIGN_OR_RETURN(const auto expected, ResultsOf(test, std::move(theirs)));
  double worst = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    worst = std::max(worst, Disagreement(actual[i], expected[i]));
  }
  return worst;
}

bool CompareAll(Runtime& runtime, Device& device, Device& reference,
                absl::Span<const CheckCase> cases, std::ostream& report) {
  std::vector<std::pair<PendingPlan, PendingPlan>> plans;
  for (const CheckCase& test : cases) {
    plans.emplace_back(StartPreparing(runtime, test, device),
                       StartPreparing(runtime, test, reference));
  }
  // One cause, such as a missing compiler, may fail them all.
  constexpr size_t kMostExplained = 3;
  size_t failures = 0;
  double worst = 0;
  for (size_t i = 0; i < cases.size(); ++i) {
    const absl::StatusOr<double> error = Compare(
        cases[i], std::move(plans[i].first), std::move(plans[i].second));
    if (error.ok() && *error <= 1) {
      worst = std::max(worst, *error);
      continue;
    }
    report << "FAILED " << cases[i].name;
    if (error.ok()) {
      report << absl::StrFormat(": differs by %.3g times the tolerance",
                                *error);
    } else if (failures < kMostExplained) {
      report << ": " << error.status().message();
    }
    report << '\n' << std::flush;
    ++failures;
  }
  report
      << absl::StrFormat(
             "%d of %d cases agree with %s, within %.0f%% of the tolerance\n",
             cases.size() - failures, cases.size(), reference.info().name,
             100 * worst)
      << std::flush;
  return failures == 0;
}

// The least time for one call. Several are queued together, to hide the wait.
absl::StatusOr<double> SecondsOf(Stream& stream,
                                 absl::FunctionRef<absl::Status()> queue) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline =
      Clock::now() + std::chrono::milliseconds(200);
  double best = std::numeric_limits<double>::infinity();
  for (int calls = 1, turn = 0; turn < 2 || Clock::now() < deadline; ++turn) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i) SJ_RETURN_IF_ERROR(queue());
    SJ_RETURN_IF_ERROR(WaitFor(stream, std::chrono::minutes(1)));
    const std::chrono::duration<double> time = Clock::now() - start;
    best = std::min(best, time.count() / calls);
    if (time < std::chrono::milliseconds(5)) calls *= 2;
  }
  return best;
}

// Bytes a second, both read and written.
absl::StatusOr<double> CopyBandwidth(Device& device) {
  constexpr size_t kBytes = size_t{128} << 20;
  Stream& stream = device.default_stream();
  SJ_ASSIGN_OR_RETURN(const Buffer memory, device.Allocate(2 * kBytes));
  SJ_RETURN_IF_ERROR(stream.Fill(memory.data(), 0, memory.size()));
  SJ_ASSIGN_OR_RETURN(const double seconds, SecondsOf(stream, [&] {
                        return stream.Copy(memory.data(),
                                           memory.data() + kBytes, kBytes);
                      }));
  return 2 * kBytes / seconds;
}

absl::StatusOr<std::string> DescribeSpeed(const CheckCase& test,
                                          PendingPlan pending,
                                          double bandwidth) {
  SJ_ASSIGN_OR_RETURN(const Plan plan, pending.get());
  SJ_ASSIGN_OR_RETURN(const auto trial, Trial::For(plan));
  // Zeros would draw less power, and so flatter a card.
  SJ_RETURN_IF_ERROR(trial->FillInputs(test.index_limit));
  SJ_ASSIGN_OR_RETURN(const double seconds, SecondsOf(trial->stream(), [&] {
                        return trial->Queue();
                      }));
  if (test.name == CasesToTime().back().name) {
    const double operations =
        2.0 * trial->inputs()[0].shape().back() * trial->outputs()[0].count;
    return absl::StrFormat("%7.1f TFLOP/s", operations / seconds / 1e12);
  }
  double bytes = 0;
  for (const auto& views : {trial->inputs(), trial->outputs()}) {
    for (const TensorView& view : views) bytes += view.Bytes();
  }
  return absl::StrFormat("%7.1f GB/s, %.0f%% of a copy", bytes / seconds / 1e9,
                         100 * bytes / seconds / bandwidth);
}

absl::Status TimeAll(Runtime& runtime, Device& device,
                     absl::Span<const CheckCase> cases, std::ostream& report) {
  std::vector<PendingPlan> plans;
  for (const CheckCase& test : cases)
    plans.push_back(StartPreparing(runtime, test, device));
  for (const PendingPlan& plan : plans) plan.wait();
  SJ_ASSIGN_OR_RETURN(const double bandwidth, CopyBandwidth(device));
  report << absl::StrFormat("%-15s %7.1f GB/s\n", "a copy", bandwidth / 1e9);
  for (size_t i = 0; i < cases.size(); ++i) {
    SJ_ASSIGN_OR_RETURN(
        const std::string speed,
        DescribeSpeed(cases[i], std::move(plans[i]), bandwidth));
    report << absl::StrFormat("%-15s %s\n", cases[i].name, speed) << std::flush;
  }
  return absl::OkStatus();
}

std::vector<CheckCase> Named(absl::Span<const CheckCase> all,
                             const std::vector<std::string>& prefixes) {
  std::vector<CheckCase> cases(all.begin(), all.end());
  std::erase_if(cases, [&](const CheckCase& test) {
    return !prefixes.empty() &&
           std::ranges::none_of(prefixes, [&](const std::string& prefix) {
             return absl::StartsWith(test.name, prefix);
           });
  });
  return cases;
}

}  // namespace

absl::StatusOr<bool> CheckDevice(Runtime& runtime, const CheckRequest& request,
                                 std::ostream& report) {
  const auto& [name, prefixes, is_timed] = request;
  for (const std::string& prefix : prefixes) {
    if (Named(CasesToCompare(), {prefix}).empty() &&
        Named(CasesToTime(), {prefix}).empty()) {
      return Error(kValueError, "no case's name starts with ", Quote(prefix));
    }
  }
  SJ_ASSIGN_OR_RETURN(Device* const device, runtime.GetDevice(name));
  const DeviceInfo& info = device->info();
  // These kernels are the plainest, and so check a CPU's own too.
  SJ_ASSIGN_OR_RETURN(
      Device* const reference,
      runtime.GetDevice(PortableCpuTargets().back().ToString()));
  SJ_ASSIGN_OR_RETURN(const Toolchain toolchain, ToolchainFor(info.target));
  report << info.name << ": " << info.description << '\n' << toolchain.identity;
  if (toolchain.worker_arguments.size() > 1)
    report << ", " << toolchain.worker_arguments[1];
  if (info.target.driver_release != 0)
    report << "; a driver for CUDA " << info.target.driver_release;
  report << '\n' << std::flush;

  const std::vector<CheckCase> compared = Named(CasesToCompare(), prefixes);
  if (!compared.empty() &&
      !CompareAll(runtime, *device, *reference, compared, report))
    return false;
  const std::vector<CheckCase> timed = Named(CasesToTime(), prefixes);
  if (!is_timed || timed.empty() || info.target.backend == Backend::kSim)
    return true;
  const absl::Status status = TimeAll(runtime, *device, timed, report);
  if (!status.ok()) report << "not timed: " << status.message() << '\n';
  // Other programs may hold most of the memory, which is no fault of the
  // device.
  return status.ok() || status.code() == kMemoryError;
}

}  // namespace sj
