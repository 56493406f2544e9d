#include "jit/jit.h"

#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "jit/embedded_templates.h"
#include "jit/toolchain.h"
#include "runtime/cpu/object_linker.h"

namespace sj {
namespace {

std::string DescribeKernel(const KernelSpec& spec, const Target& target,
                           absl::string_view purpose) {
  return absl::StrCat(purpose, " on ", target.ToString(), " [", spec.ToString(),
                      "]");
}

}  // namespace

// All that decides one binary's bytes.
struct Jit::Job {
  Backend backend;
  Toolchain toolchain;
  std::string stub;
  std::vector<const Template*> templates;
  Digest key;
  std::string description;
  Entry labels;  // What is stored beside the binary.
};

Jit::Jit(JitOptions options)
    : options_(std::move(options)),
      cache_(options_.cache_folder, options_.cache_max_bytes),
      bundles_(options_.bundles, options_.logger) {}

absl::StatusOr<std::shared_ptr<const Module>> Jit::Load(
    const KernelSpec& spec, Device& device, absl::string_view purpose) {
  auto module = LoadExactly(spec, device, purpose);
  if (module.status().code() == kCacheMissError && !spec.IsGeneral()) {
    return LoadExactly(spec.General(), device, purpose);
  }
  return module;
}

absl::StatusOr<std::vector<std::shared_ptr<const Module>>> Jit::LoadAll(
    absl::Span<const KernelRequest> requests, Device& device) {
  std::vector<std::shared_ptr<const Module>> modules;
  for (const auto& [spec, purpose] : requests) {
    SJ_ASSIGN_OR_RETURN(modules.emplace_back(), Load(*spec, device, purpose));
  }
  return modules;
}

absl::Status Jit::Store(const KernelSpec& spec, const Target& target,
                        absl::string_view purpose) {
  SJ_ASSIGN_OR_RETURN(const Job job, MakeJob(spec, target, purpose));
  absl::Status saved;
  SJ_RETURN_IF_ERROR(
      Annotate(job.description, ReadOrCompile(job, saved).status()));
  return saved;
}

bool Jit::IsStored(const KernelSpec& spec, const Target& target) const {
  const absl::StatusOr<Job> job = MakeJob(spec, target, "");
  return job.ok() && cache_.Read(job->key).value_or(std::nullopt).has_value();
}

absl::StatusOr<std::string> Jit::Build(const KernelSpec& spec,
                                       const Target& target,
                                       absl::string_view purpose) {
  const absl::StatusOr<Binary> binary = FetchForTarget(spec, target, purpose);
  if (binary.ok()) return **binary;
  return Annotate(DescribeKernel(spec, target, purpose), binary.status());
}

JitStats Jit::stats() const {
  return {compiles_, disk_hits_, memory_hits_, compile_seconds_, bundle_hits_};
}

absl::StatusOr<Jit::Job> Jit::MakeJob(const KernelSpec& spec,
                                      const Target& target,
                                      absl::string_view purpose) {
  Job job = {.backend = target.backend,
             .stub = spec.Stub(),
             .description = DescribeKernel(spec, target, purpose),
             .labels = {.description = std::string(purpose),
                        .target = target.ToString(),
                        .kernel = spec.ToString()}};
  SJ_ASSIGN_OR_RETURN(job.toolchain, ToolchainFor(target));
  SJ_ASSIGN_OR_RETURN(job.templates, TemplatesUsedBy(spec.headers()));
  // The options spell out the whole target.
  const std::string options = absl::StrJoin(job.toolchain.options, "\n");
  std::vector<absl::string_view> fields = {kKernelAbi, job.toolchain.identity,
                                           options, job.stub};
  for (const Template* used : job.templates) fields.push_back(used->digest);
  job.key = Digest::Of(fields);
  return job;
}

Jit::Sources Jit::SourcesFor(const Target& target) const {
  Sources sources = {bundles_.Select(target)};
  if (options_.allow_compile) return sources;
  for (const Target& portable : PortableCpuTargets()) {
    if (CheckRunsOn(portable, target).ok()) {
      sources.portable_targets.push_back(portable);
    }
  }
  return sources;
}

absl::StatusOr<std::shared_ptr<const Module>> Jit::LoadExactly(
    const KernelSpec& spec, Device& device, absl::string_view purpose) {
  const Digest key = KeyOfStub(spec.Stub());
  State& state = state_.Get();
  bool was_loaded = true;
  auto module = state.modules.Get({&device, key}, [&] {
    was_loaded = false;
    return LoadAnew(spec, key, device, purpose);
  });
  if (!module.ok()) {
    return Annotate(DescribeKernel(spec, device.info().target, purpose),
                    module.status());
  }
  if (was_loaded) {
    ++memory_hits_;
  } else {
    state.modules.KeepIdle(options_.max_idle_kernels);
  }
  return module;
}

absl::StatusOr<std::shared_ptr<const Module>> Jit::LoadAnew(
    const KernelSpec& spec, const Digest& key, Device& device,
    absl::string_view purpose) {
  const Target& target = device.info().target;
  SJ_ASSIGN_OR_RETURN(
      const auto sources, state_.Get().sources.Get(&device, [&] {
        return std::make_shared<const Sources>(SourcesFor(target));
      }));
  const auto bundled = bundles_.Find(sources->bundles, key);
  absl::Status trouble = bundled.status();
  if (bundled.ok() && bundled->has_value()) {
    const auto& [binary, origin, built_for] = **bundled;
    auto module = device.Load(binary, spec.Symbols());
    if (module.ok()) {
      ++bundle_hits_;
      options_.logger.Write(LogLevel::kInfo, "loaded ",
                            DescribeKernel(spec, target, purpose), " from ",
                            origin);
      return module;
    }
    trouble = Annotate(origin, module.status());
    if (!options_.allow_compile || trouble.code() == kMemoryError)
      return trouble;
    bundles_.PassOver(built_for, trouble);
  }
  SJ_ASSIGN_OR_RETURN(const Binary binary,
                      FetchUnbundled(spec, target, purpose, *sources, trouble));
  return device.Load(*binary, spec.Symbols());
}

absl::StatusOr<Jit::Binary> Jit::FetchUnbundled(
    const KernelSpec& spec, const Target& target, absl::string_view purpose,
    const Sources& sources, const absl::Status& bundle_trouble) {
  absl::StatusOr<Binary> binary = FetchForTarget(spec, target, purpose);
  if (binary.ok() || options_.allow_compile) return binary;
  for (const Target& portable : sources.portable_targets) {
    if (auto other = FetchForTarget(spec, portable, purpose); other.ok()) {
      return other;
    }
  }
  std::vector<std::string> reasons = sources.bundles.reasons;
  if (!bundle_trouble.ok()) reasons = {std::string(bundle_trouble.message())};
  // Any other error is that of a compiler that is not installed.
  reasons.emplace_back(binary.status().code() == kCacheMissError
                           ? binary.status().message()
                           : "the disk cache needs this target's compiler");
  return Error(kCacheMissError, absl::StrJoin(reasons, "; "),
               ", and compiling is off (SHAPEJIT_COMPILE=never)");
}

absl::StatusOr<Jit::Binary> Jit::FetchForTarget(const KernelSpec& spec,
                                                const Target& target,
                                                absl::string_view purpose) {
  SJ_ASSIGN_OR_RETURN(const Job job, MakeJob(spec, target, purpose));
  State& state = state_.Get();
  bool in_memory = true;
  absl::Status saved;
  SJ_ASSIGN_OR_RETURN(Binary binary, state.binaries.Get(job.key, [&] {
    in_memory = false;
    return ReadOrCompile(job, saved);
  }));
  if (in_memory) ++memory_hits_;
  if (!saved.ok() && !warned_of_cache_.exchange(true)) {
    options_.logger.Write(
        LogLevel::kWarning,
        "kernels are not being saved, so each process will compile them "
        "again: ",
        saved.message(),
        absl::StrContains(saved.message(), "SHAPEJIT_")
            ? ""
            : "; mend that, or set SHAPEJIT_CACHE_DIR to another folder");
  }
  state.binaries.KeepIdle(options_.max_idle_kernels);
  return binary;
}

absl::StatusOr<Jit::Binary> Jit::ReadOrCompile(const Job& job,
                                               absl::Status& saved) {
  absl::StatusOr<std::optional<Entry>> stored = cache_.Read(job.key);
  if (stored.ok() && stored->has_value()) {
    ++disk_hits_;
    options_.logger.Write(LogLevel::kInfo, "loaded ", job.description,
                          " from the disk cache");
    return std::make_shared<const std::string>(std::move((*stored)->binary));
  }
  std::string reason(stored.status().message());
  if (stored.ok()) {
    reason = cache_.folder().empty()
                 ? "there is no cache folder"
                 : "not in the cache at " + cache_.folder().string();
  }
  if (!options_.allow_compile) return Error(kCacheMissError, reason);
  Entry entry = job.labels;
  SJ_ASSIGN_OR_RETURN(entry.binary, Compile(job, reason));
  saved = cache_.Write(job.key, entry);
  // A file system that gives every file one mode or owner repairs nothing.
  if (saved.ok() && !stored.ok()) saved = cache_.Read(job.key).status();
  // Not taken from the cache: on NFS, a new file may not be visible yet.
  return std::make_shared<const std::string>(std::move(entry.binary));
}

absl::StatusOr<std::string> Jit::Compile(const Job& job,
                                         absl::string_view reason) {
  CompileRequest request = {.source = job.stub,
                            .options = job.toolchain.options};
  for (const Template* used : job.templates) {
    request.headers.push_back(
        {absl::StrCat("templates/", used->path), std::string(used->text)});
  }
  const auto command = job.toolchain.Command(options_.worker_folder);
  const auto start = std::chrono::steady_clock::now();
  SJ_ASSIGN_OR_RETURN(
      CompileReply reply,
      state_.Get().workers.Compile(command, request, options_.compile_timeout));
  const std::chrono::duration<double> time =
      std::chrono::steady_clock::now() - start;
  if (reply.identity != job.toolchain.identity) {
    return Error(kCompileError, "the compiler worker ", command[0], " holds ",
                 reply.identity, ", but this library expects ",
                 job.toolchain.identity);
  }
  if (reply.binary.empty()) {
    return Error(kCompileError, reply.identity, " produced no binary:\n",
                 reply.log);
  }
  if (job.backend == Backend::kCpu || job.backend == Backend::kSim) {
    SJ_RETURN_IF_ERROR(ObjectLinker::CheckCalls(reply.binary));
  }
  ++compiles_;
  compile_seconds_ += time.count();
  options_.logger.Write(LogLevel::kInfo, "compiled ", job.description, " in ",
                        std::lround(time.count() * 1e3), " ms: ", reason);
  return std::move(reply.binary);
}

}  // namespace sj
