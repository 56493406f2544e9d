#include "tools/precompile_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/file.h"
#include "cache/bundle.h"
#include "graph/manifest/manifest.h"
#include "jit/bundles.h"
#include "session/precompile.h"
#include "session/waiting_entries.h"

namespace sj {
namespace {

struct PrecompileSource {
  std::string text;
  Manifest manifest;
  std::vector<Target> targets;
};

absl::StatusOr<PrecompileSource> ReadSource(const PrecompileRequest& request) {
  PrecompileSource source = {.targets = request.targets};
  if (Bundle::IsAt(request.source)) {
    SJ_ASSIGN_OR_RETURN(const Bundle old, Bundle::Open(request.source));
    SJ_ASSIGN_OR_RETURN(source.text, old.ReadManifest());
    if (source.targets.empty()) {
      SJ_ASSIGN_OR_RETURN(source.targets, TargetsOf(old));
    }
  } else {
    SJ_ASSIGN_OR_RETURN(source.text, ReadManifestText(request.source));
    SJ_ASSIGN_OR_RETURN(const auto real, FollowLinks(request.source));
    EntryAdder adder;
    SJ_RETURN_IF_ERROR(WaitingEntries(real).AddTo(source.text, adder));
  }
  SJ_ASSIGN_OR_RETURN(source.manifest, Manifest::Parse(source.text));
  // So that a bundle's bytes do not depend on how its targets were listed.
  std::ranges::sort(source.targets, {}, &Target::ToFullString);
  source.targets.erase(
      std::ranges::unique(source.targets, {}, &Target::ToFullString).begin(),
      source.targets.end());
  return source;
}

absl::StatusOr<PendingFile> CreateBundleFile(const std::string& path) {
  std::error_code error;
  if (std::filesystem::exists(path, error) && !Bundle::IsAt(path) &&
      std::filesystem::file_size(path, error) != 0) {
    return Error(kFileError, "it is not a bundle, and so is not replaced");
  }
  SJ_ASSIGN_OR_RETURN(const std::filesystem::path target, FollowLinks(path));
  return PendingFile::Create(AT_FDCWD, target, 0444);
}

absl::Status WriteBundle(const std::string& path,
                         const BundleContents& contents) {
  SJ_ASSIGN_OR_RETURN(PendingFile file, CreateBundleFile(path));
  SJ_RETURN_IF_ERROR(file.Write(EncodeBundle(contents)));
  SJ_RETURN_IF_ERROR(file.Sync());
  return file.Publish();
}

void DrawProgress(size_t done, size_t total) {
  constexpr size_t kWidth = 40;
  std::string bar(kWidth * done / total, '#');
  bar.resize(kWidth, '.');
  std::cerr << absl::StrFormat("\r[%s] %d/%d kernels%s", bar, done, total,
                               done == total ? "\n" : "");
}

}  // namespace

std::vector<absl::Status> RunPrecompile(const PrecompileRequest& request,
                                        Jit& jit) {
  absl::StatusOr<PrecompileSource> source = ReadSource(request);
  if (!source.ok()) return {Annotate(request.source, source.status())};

  BundleContents contents = {.manifest = std::move(source->text)};
  PrecompileOptions options = {.threads = request.threads};
  if (isatty(STDERR_FILENO) != 0) options.progress = DrawProgress;
  if (request.bundle) {
    options.bundle = &contents;
    // A trial, so that a wrong path is not found only after all the compiling.
    const absl::Status usable = CreateBundleFile(*request.bundle).status();
    if (!usable.ok()) return {Annotate(*request.bundle, usable)};
  }
  std::vector<absl::Status> failures =
      Precompile(source->manifest, source->targets, jit, options);
  for (absl::Status& failure : failures) {
    failure = Annotate(request.source, failure);
  }
  if (request.bundle && failures.empty()) {
    const absl::Status written = WriteBundle(*request.bundle, contents);
    if (!written.ok()) failures.push_back(Annotate(*request.bundle, written));
  }
  return failures;
}

}  // namespace sj
