#include "jit/jit.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/str_join.h"
#include "jit/kernel_job.h"

namespace sj {

// Takes some requests from one source to the next, asking each source once for
// all that are still missing.
class Jit::Batch {
 public:
  Batch(Jit& jit, Device& device)
      : jit_(jit),
        device_(device),
        target_(device.info().target),
        state_(jit.state_.Get()) {}

  // A result for each request. After the first error that is not a miss, they
  // mean nothing.
  std::vector<absl::StatusOr<LoadedModule>> Load(
      absl::Span<const KernelRequest> requests) && {
    std::vector<size_t> places;
    places.reserve(requests.size());
    for (const KernelRequest& request : requests) {
      places.push_back(Add(request));
    }
    if (!Missing().empty()) LoadMissing();

    std::vector<absl::StatusOr<LoadedModule>> modules;
    modules.reserve(requests.size());
    for (const size_t place : places) {
      Wanted& kernel = kernels_[place];
      const absl::StatusOr<LoadedModule>& module = *kernel.module;
      if (!module.ok()) {
        modules.emplace_back(Annotate(Describe(kernel), module.status()));
        continue;
      }
      if (!std::exchange(kernel.is_counted, false)) ++jit_.memory_hits_;
      modules.push_back(module);
    }
    return modules;
  }

 private:
  // One distinct kernel.
  struct Wanted {
    KernelRequest request;  // The first for it.
    Digest key;
    std::optional<absl::StatusOr<LoadedModule>> module;
    // Whether a source has counted it. All other requests are memory hits.
    bool is_counted = false;
    // Of each source, why the kernel is not there.
    std::vector<std::string> reasons;
  };

  // Returns the kernel's place in `kernels_`.
  size_t Add(const KernelRequest& request) {
    const auto [entry, is_new] =
        places_.try_emplace(request.spec->Stub(), kernels_.size());
    if (!is_new) return entry->second;
    Wanted& kernel = kernels_.emplace_back(
        Wanted{.request = request, .key = KeyOfStub(entry->first)});
    if (LoadedModule loaded = state_.modules.Find({&device_, kernel.key})) {
      kernel.module = std::move(loaded);
    }
    return entry->second;
  }

  std::vector<Wanted*> Missing() {
    std::vector<Wanted*> missing;
    for (Wanted& kernel : kernels_) {
      if (!kernel.module) missing.push_back(&kernel);
    }
    return missing;
  }

  void LoadMissing() {
    const auto bundled = state_.bundled.Get(&device_, [&] {
      return std::make_shared<const BundleStore>(jit_.bundles_, target_);
    });
    if (!bundled.ok()) {
      for (Wanted* kernel : Missing()) kernel->module = bundled.status();
      return;
    }
    LoadBundled(**bundled);
    LoadBuiltFor(target_);
    // Portable binaries are slower, and so serve only where compiling is off.
    for (const Target& portable : PortableCpuTargets()) {
      if (Missing().empty()) break;
      if (CheckRunsOn(portable, target_).ok()) LoadBuiltFor(portable);
    }
    for (Wanted* kernel : Missing()) {
      kernel->module =
          Error(kCacheMissError, absl::StrJoin(kernel->reasons, "; "),
                ", and compiling is off (SHAPEJIT_COMPILE=never)");
    }
    state_.modules.KeepIdle(jit_.options_.max_idle_kernels);
  }

  void LoadBundled(const BundleStore& store) {
    const std::vector<Wanted*> missing = Missing();
    std::vector<Digest> keys;
    keys.reserve(missing.size());
    for (const Wanted* kernel : missing) keys.push_back(kernel->key);
    const auto answers = store.GetAll(keys);
    for (size_t i = 0; i < missing.size(); ++i) {
      Wanted& kernel = *missing[i];
      if (answers[i].ok()) {
        LoadFromBundle(store, *answers[i], kernel);
      } else if (!answers[i].status().message().empty()) {
        kernel.reasons.emplace_back(answers[i].status().message());
      }
    }
  }

  void LoadFromBundle(const BundleStore& store, const StoredKernel& stored,
                      Wanted& kernel) {
    const absl::StatusOr<LoadedModule> module = Link(kernel, stored.binary);
    if (module.ok()) {
      kernel.module = module;
      if (!kernel.is_counted) return;
      ++jit_.bundle_hits_;
      return jit_.logger().Write(LogLevel::kInfo, "loaded ", Describe(kernel),
                                 " from ", stored.origin);
    }
    const absl::Status trouble = Annotate(stored.origin, module.status());
    if (jit_.options_.allow_compile && trouble.code() != kMemoryError) {
      store.PassOver(kernel.key, trouble);
    } else {
      kernel.module = trouble;
    }
  }

  // Leaves none missing, unless compiling is off.
  void LoadBuiltFor(const Target& target) {
    std::vector<Wanted*> asked;
    std::vector<KernelJob> jobs;
    for (Wanted* kernel : Missing()) {
      const auto& [spec, purpose] = kernel->request;
      absl::StatusOr<KernelJob> job = KernelJob::For(*spec, target, purpose);
      if (job.ok()) {
        asked.push_back(kernel);
        jobs.push_back(*std::move(job));
      } else {
        NoteFailure(*kernel, target, job.status());
      }
    }
    const auto binaries = jit_.builder_.BuildAll(jobs);
    for (size_t i = 0; i < asked.size(); ++i) {
      Wanted& kernel = *asked[i];
      if (binaries[i].ok()) {
        kernel.module = Link(kernel, **binaries[i]);
        kernel.is_counted = true;  // By the builder.
      } else {
        NoteFailure(kernel, target, binaries[i].status());
      }
    }
  }

  void NoteFailure(Wanted& kernel, const Target& target,
                   const absl::Status& failure) const {
    if (jit_.options_.allow_compile) {
      kernel.module = failure;
    } else if (&target == &target_) {
      // Any other error is that of a compiler that is not installed.
      kernel.reasons.emplace_back(
          failure.code() == kCacheMissError
              ? failure.message()
              : "the disk cache needs this target's compiler");
    }
  }

  // Another thread may have been first, whose module then serves.
  absl::StatusOr<LoadedModule> Link(Wanted& kernel, absl::string_view binary) {
    return state_.modules.Get({&device_, kernel.key}, [&] {
      auto module = device_.Load(binary, kernel.request.spec->Symbols());
      kernel.is_counted = module.ok();
      return module;
    });
  }

  std::string Describe(const Wanted& kernel) const {
    return DescribeKernel(*kernel.request.spec, target_,
                          kernel.request.purpose);
  }

  Jit& jit_;
  Device& device_;
  const Target& target_;
  State& state_;
  std::vector<Wanted> kernels_;
  std::map<std::string, size_t> places_;  // By stub.
};

Jit::Jit(JitOptions options)
    : options_(std::move(options)),
      bundles_(options_.bundles, options_.logger),
      builder_(options_) {}

absl::StatusOr<std::shared_ptr<const Module>> Jit::Load(
    const KernelSpec& spec, Device& device, absl::string_view purpose) {
  SJ_ASSIGN_OR_RETURN(auto modules, LoadAll({{&spec, purpose}}, device));
  return std::move(modules.front());
}

absl::StatusOr<std::vector<std::shared_ptr<const Module>>> Jit::LoadAll(
    absl::Span<const KernelRequest> requests, Device& device) {
  auto results = Batch(*this, device).Load(requests);

  std::map<size_t, KernelSpec> generals;  // By the request that missed.
  std::vector<KernelRequest> stand_ins;
  for (size_t i = 0; i < requests.size() && !options_.allow_compile; ++i) {
    const auto& [spec, purpose] = requests[i];
    if (results[i].status().code() == kCacheMissError && !spec->IsGeneral()) {
      stand_ins.push_back(
          {&generals.emplace(i, spec->General()).first->second, purpose});
    }
  }
  auto general_results = Batch(*this, device).Load(stand_ins);
  for (size_t next = 0; const auto& general : generals) {
    results[general.first] = std::move(general_results[next++]);
  }

  std::vector<LoadedModule> modules;
  modules.reserve(results.size());
  for (absl::StatusOr<LoadedModule>& result : results) {
    SJ_ASSIGN_OR_RETURN(modules.emplace_back(), std::move(result));
  }
  return modules;
}

absl::Status Jit::Store(const KernelSpec& spec, const Target& target,
                        absl::string_view purpose) {
  SJ_ASSIGN_OR_RETURN(const KernelJob job,
                      KernelJob::For(spec, target, purpose));
  return builder_.Store(job);
}

bool Jit::IsStored(const KernelSpec& spec, const Target& target) const {
  const absl::StatusOr<KernelJob> job = KernelJob::For(spec, target, "");
  return job.ok() && builder_.IsStored(*job);
}

absl::StatusOr<std::string> Jit::Build(const KernelSpec& spec,
                                       const Target& target,
                                       absl::string_view purpose) {
  const absl::StatusOr<KernelJob> job = KernelJob::For(spec, target, purpose);
  const absl::StatusOr<Builder::Binary> binary =
      job.ok() ? builder_.BuildAll({&*job, 1}).front() : job.status();
  if (binary.ok()) return **binary;
  return Annotate(DescribeKernel(spec, target, purpose), binary.status());
}

JitStats Jit::stats() const {
  JitStats stats = builder_.stats();
  stats.memory_hits += memory_hits_;
  stats.bundle_hits = bundle_hits_;
  return stats;
}

}  // namespace sj
