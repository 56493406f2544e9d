// The input is a manifest.

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/match.h"
#include "fuzz/require.h"
#include "graph/manifest/entry_writer.h"
#include "graph/manifest/manifest.h"
#include "session/precompile.h"

namespace sj {
namespace {

void FuzzManifest(const std::string& text) {
  const absl::StatusOr<Manifest> manifest = Manifest::Parse(text);
  if (!manifest.ok()) return;
  for (const auto& [place, program, coverage] : manifest->entries) {
    if (!program.ok()) {
      Require(absl::StartsWith(program.status().message(), place),
              "an error has no place: ", program.status());
      continue;
    }
    for (const char* target : {"cpu:generic", "cuda:sm_90"}) {
      KernelsFor(*program, coverage, *ParseTarget(target)).IgnoreError();
    }
    const auto longer =
        EntryAdder().Add(text, {WriteManifestEntry(*program, coverage)});
    Require(longer.ok() && Manifest::Parse(*longer).ok(),
            "recording would spoil the manifest");
  }
}

}  // namespace
}  // namespace sj

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sj::FuzzManifest({data, data + size});
  return 0;
}
