// The input is a bundle; and, since no mutation would get a checksum right,
// also the targets and the index of one.

#include <cstddef>
#include <cstdint>
#include <string>

#include "cache/bundle.h"
#include "fuzz/require.h"
#include "jit/bundles.h"

namespace sj {
namespace {

std::string SealedBlock(absl::string_view bytes) {
  const uint64_t size = bytes.size();
  return absl::StrCat(
      absl::string_view(reinterpret_cast<const char*>(&size), sizeof(size)),
      bytes, Digest::Of({bytes}).bytes());
}

// Returns all that can be read.
BundleContents ReadAllOf(absl::string_view bytes) {
  BundleContents
      contents;  // Its release is all zeros, which mutations can spell.
  const absl::StatusOr<Bundle> bundle = Bundle::Parse(bytes);
  if (!bundle.ok()) return contents;
  contents.targets.assign(bundle->targets().begin(), bundle->targets().end());
  if (const auto targets = TargetsOf(*bundle); targets.ok()) {
    static const Target host = HostTarget();
    for (const size_t i : RankTargets(*targets, host)) {
      Require(!(*targets)[i].is_gpu(), "a processor runs a GPU's code");
    }
  }
  contents.manifest = bundle->ReadManifest().value_or("");
  const auto index = bundle->ReadIndex(contents.release);
  if (!index.ok() || !index->has_value()) return contents;
  for (const auto& [name, location] : **index) {
    Require(location.offset <= bytes.size() &&
                location.size <= bytes.size() - location.offset,
            "a binary lies outside the bundle");
    contents.binaries[name] = bundle->ReadBinary(location).value_or("");
  }
  return contents;
}

void FuzzBundle(const std::string& input) {
  ReadAllOf(input);
  ReadAllOf(absl::StrCat(Bundle::kMagic, input));
  const absl::string_view targets =
      absl::string_view(input).substr(0, input.find(';'));
  const absl::string_view rest =
      absl::string_view(input).substr(targets.size());
  ReadAllOf(absl::StrCat(Bundle::kMagic, SealedBlock(targets), SealedBlock(""),
                         SealedBlock(rest.substr(rest.empty() ? 0 : 1)),
                         targets));

  const std::string bytes = EncodeBundle(
      {.targets = {"cpu:generic"},
       .manifest = std::string(targets),
       .binaries = {{{0, KeyOfStub(targets)}, std::string(rest)}}});
  Require(EncodeBundle(ReadAllOf(bytes)) == bytes, "it does not read back");
}

}  // namespace
}  // namespace sj

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sj::FuzzBundle({data, data + size});
  return 0;
}
