#include "session/precompile.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <variant>

#include "absl/strings/str_join.h"
#include "jit/bundles.h"
#include "jit/toolchain.h"
#include "plan/blueprint.h"
#include "session/eager.h"

namespace sj {
namespace {

// The program that an eager call of the node makes: it knows no sizes.
absl::StatusOr<Program> AsEagerCall(const Call& call) {
  Program program;
  for (const Operand& input : call.inputs()) {
    program.AddInput(EagerType(call.op(), input.index, input.type));
  }
  SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                      program.AddCall(call.op().name, call.Arguments(),
                                      program.inputs(), call.out_dtype()));
  for (const ValueId result : results) {
    SJ_RETURN_IF_ERROR(program.AddOutput(result));
  }
  return program;
}

// An eager call has no symbols to write such an argument with.
bool HasDimsAsText(const Call& call) {
  return std::ranges::any_of(call.op().params, [&](const Param& param) {
    return param.TakesSizes() &&
           std::holds_alternative<std::string>(call[param.name]);
  });
}

// The values of BlueprintOptions::strided that the covered uses can have. A
// plan has all tensors strided or none, but an eager call any of them.
std::vector<std::vector<bool>> CoveredLayouts(const Program& program,
                                              Coverage coverage) {
  const size_t count = program.inputs().size() + program.outputs().size();
  // Only a long list has more tensors than this, and its items are alike.
  constexpr size_t kMaxVaried = 6;
  size_t varied = coverage.strided ? 1 : 0;
  if (coverage.strided && coverage.eager) varied = std::min(count, kMaxVaried);
  std::vector<std::vector<bool>> layouts(size_t{1} << varied,
                                         std::vector<bool>(count));
  for (size_t bits = 1; bits < layouts.size(); ++bits) {
    for (size_t i = 0; i < count; ++i) {
      layouts[bits][count - 1 - i] = (bits >> std::min(i, varied - 1)) % 2 != 0;
    }
  }
  return layouts;
}

class KernelList {
 public:
  // The general forms are what other sizes fall back on where compiling is off.
  absl::Status Add(const Program& program, const BlueprintOptions& options,
                   bool general_only) {
    SJ_ASSIGN_OR_RETURN(const Blueprint blueprint,
                        Blueprint::Draw(program, options));
    for (const auto& [spec, purpose] : blueprint.Kernels()) {
      if (!general_only) Add(*spec, purpose);
      Add(spec->General(), purpose);
    }
    return absl::OkStatus();
  }

  std::vector<NeededKernel> Take() && { return std::move(kernels_); }

 private:
  void Add(const KernelSpec& spec, absl::string_view purpose) {
    if (stubs_.insert(spec.Stub()).second) {
      kernels_.push_back({spec, std::string(purpose)});
    }
  }

  std::set<std::string> stubs_;
  std::vector<NeededKernel> kernels_;
};

class Precompiler {
 public:
  Precompiler(absl::Span<const Target> targets, Jit& jit,
              const PrecompileOptions& options)
      : targets_(targets), jit_(jit), options_(options) {}

  std::vector<absl::Status> Run(const Manifest& manifest) && {
    for (const Manifest::Entry& entry : manifest.entries) {
      if (!entry.program.ok()) failures_.push_back(entry.program.status());
    }
    for (size_t target = 0; target < targets_.size(); ++target) {
      AddTarget(manifest, target);
    }
    CompileAll();
    if (options_.bundle == nullptr) CheckNoneEvicted();
    ReportRequests();
    // A bundle is whole without them.
    if (options_.bundle == nullptr) CheckUploads();
    return std::move(failures_);
  }

 private:
  // One distinct kernel for one target.
  struct Task {
    BundleContents::Name name;
    NeededKernel kernel;
    absl::Status result;
  };

  // What one entry needs on one target.
  struct Request {
    absl::string_view place;
    size_t target;
    std::vector<size_t> tasks;
  };

  void AddTarget(const Manifest& manifest, size_t index) {
    const Target& target = targets_[index];
    // Said once, rather than for each entry.
    if (const auto toolchain = ToolchainFor(target); !toolchain.ok()) {
      failures_.push_back(Annotate(target.ToString(), toolchain.status()));
      return;
    }
    std::map<Digest, size_t> task_of_key;
    for (const auto& [place, program, coverage] : manifest.entries) {
      if (!program.ok()) continue;
      auto kernels = KernelsFor(*program, coverage, target);
      if (!kernels.ok()) {
        failures_.push_back(Annotate(
            absl::StrCat(place, " on ", target.ToString()), kernels.status()));
        continue;
      }
      Request& request = requests_.emplace_back(Request{place, index});
      for (NeededKernel& kernel : *kernels) {
        const Digest key = KeyOfStub(kernel.spec.Stub());
        const auto [found, is_new] = task_of_key.emplace(key, tasks_.size());
        if (is_new) tasks_.push_back({{index, key}, std::move(kernel)});
        request.tasks.push_back(found->second);
      }
    }
  }

  void CompileAll() {
    std::atomic<size_t> next = 0;
    const auto work = [&] {
      for (size_t i = next++; i < tasks_.size(); i = next++) {
        tasks_[i].result = Compile(tasks_[i]);
        const std::lock_guard lock(mutex_);
        if (options_.progress) options_.progress(++done_, tasks_.size());
      }
    };
    std::vector<std::future<void>> running(
        std::min<size_t>(std::max(options_.threads, 1), tasks_.size()));
    for (auto& thread : running) thread = std::async(std::launch::async, work);
    for (auto& thread : running) thread.get();
  }

  absl::Status Compile(const Task& task) {
    const auto& [spec, purpose] = task.kernel;
    const Target& target = targets_[task.name.first];
    if (options_.bundle == nullptr) return jit_.Store(spec, target, purpose);
    SJ_ASSIGN_OR_RETURN(std::string binary, jit_.Build(spec, target, purpose));
    const std::lock_guard lock(mutex_);
    options_.bundle->binaries[task.name] = std::move(binary);
    return absl::OkStatus();
  }

  // Entries that get the same log from one compiler, as all do for a target
  // that it does not know, share one report.
  void ReportRequests() {
    struct Report {
      absl::Status failure;
      std::vector<absl::string_view> places;
    };
    std::vector<Report> reports;
    std::map<std::pair<size_t, std::string>, size_t> report_of_log;
    for (const Request& request : requests_) {
      absl::Status first;
      for (const size_t task : request.tasks) first.Update(tasks_[task].result);
      if (first.ok()) continue;
      // A log follows the line that names the kernel. With none, this is all.
      const std::string log(
          first.message().substr(first.message().find('\n') + 1));
      const auto [found, is_new] =
          report_of_log.insert({{request.target, log}, reports.size()});
      if (is_new) reports.push_back({first});
      reports[found->second].places.push_back(request.place);
    }
    for (const auto& [failure, places] : reports) {
      constexpr size_t kMaxShown = 8;
      std::string where =
          absl::StrJoin(absl::MakeSpan(places).subspan(0, kMaxShown), ", ");
      if (places.size() > kMaxShown) {
        absl::StrAppend(&where, " and ", places.size() - kMaxShown, " more");
      }
      failures_.push_back(Annotate(where, failure));
    }
  }

  void CheckNoneEvicted() {
    const auto evicted = std::ranges::count_if(tasks_, [&](const Task& task) {
      return task.result.ok() &&
             !jit_.IsStored(task.kernel.spec, targets_[task.name.first]);
    });
    if (evicted == 0) return;
    failures_.push_back(Error(
        kFileError, evicted, " of its ", tasks_.size(),
        " kernels have left the cache again; raise SHAPEJIT_CACHE_MAX_BYTES"));
  }

  void CheckUploads() {
    if (jit_.remote().is_set() && !jit_.remote().can_upload()) {
      jit_.logger().Write(LogLevel::kWarning,
                          "nothing was uploaded to the remote cache, since "
                          "SHAPEJIT_REMOTE_SIGNING_KEY is not set");
    }
    const absl::Status uploaded = jit_.remote().Flush(std::chrono::minutes(1));
    if (uploaded.ok()) return;
    failures_.push_back(Annotate("the remote cache lacks kernels", uploaded));
  }

  const absl::Span<const Target> targets_;
  Jit& jit_;
  const PrecompileOptions& options_;
  std::vector<Task> tasks_;
  std::vector<Request> requests_;
  std::vector<absl::Status> failures_;
  std::mutex mutex_;  // For the bundle, and the progress.
  size_t done_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<NeededKernel>> KernelsFor(const Program& program,
                                                     Coverage coverage,
                                                     const Target& target) {
  KernelList kernels;
  for (const auto& strided :
       CoveredLayouts(program, {.strided = coverage.strided})) {
    for (const PassSet passes : {coverage.passes(), kRequiredPasses}) {
      SJ_RETURN_IF_ERROR(kernels.Add(
          program, {.lowering = {target}, .strided = strided, .passes = passes},
          /*general_only=*/passes == kRequiredPasses));
    }
  }
  if (!coverage.eager) return std::move(kernels).Take();

  // Knowing less, an eager call may load variants that the types rule out.
  const Call& call = program.nodes().front().call();
  SJ_ASSIGN_OR_RETURN(const Program eager,
                      HasDimsAsText(call) ? program : AsEagerCall(call));
  for (const auto& strided : CoveredLayouts(eager, coverage)) {
    SJ_RETURN_IF_ERROR(
        kernels.Add(eager,
                    {.lowering = {.target = target, .specialize = false},
                     .strided = strided,
                     .passes = kDirectPasses},
                    /*general_only=*/false));
  }
  return std::move(kernels).Take();
}

std::vector<absl::Status> Precompile(const Manifest& manifest,
                                     absl::Span<const Target> targets, Jit& jit,
                                     const PrecompileOptions& options) {
  if (BundleContents* bundle = options.bundle) {
    bundle->release = ThisRelease();
    for (const Target& target : targets) {
      bundle->targets.push_back(target.ToFullString());
    }
  }
  return Precompiler(targets, jit, options).Run(manifest);
}

}  // namespace sj
