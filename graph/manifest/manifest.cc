#include "graph/manifest/manifest.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "graph/manifest/entry_reader.h"
#include "graph/manifest/strict_json.h"

namespace sj {
namespace {

absl::Status CheckManifestSize(size_t bytes, size_t entries) {
  if (bytes > Manifest::kMaxBytes) {
    return Error(kValueError, "the manifest is larger than ",
                 Manifest::kMaxBytes >> 20, " MiB");
  }
  if (entries > Manifest::kMaxEntries) {
    return Error(kValueError, "kernels has more than ", Manifest::kMaxEntries,
                 " entries");
  }
  return absl::OkStatus();
}

// The list of entries, which have not been looked at.
absl::StatusOr<nlohmann::json> ParseKernels(absl::string_view text) {
  SJ_RETURN_IF_ERROR(CheckManifestSize(text.size(), 0));
  SJ_ASSIGN_OR_RETURN(
      nlohmann::json root,
      ParseStrictJson(text, Manifest::kMaxDepth, Manifest::kMaxEntries));
  // First, since another version may have other keys.
  if (root.contains("version") && root["version"] != Manifest::kVersion) {
    const nlohmann::json& version = root["version"];
    return Error(kValueError, "version must be the number ", Manifest::kVersion,
                 " for this release; found ",
                 version.is_number() ? version.dump() : version.type_name());
  }
  SJ_RETURN_IF_ERROR(ExpectObject(root, "the manifest", {"version", "kernels"},
                                  /*required=*/2));
  nlohmann::json& kernels = root["kernels"];
  SJ_RETURN_IF_ERROR(ExpectKind(kernels, "array", "kernels"));
  SJ_RETURN_IF_ERROR(CheckManifestSize(text.size(), kernels.size()));
  return absl::StatusOr<nlohmann::json>(absl::in_place, std::move(kernels));
}

// Ignores spacing and the order of keys. Unlike ==, it tells 2 from 2.0.
Digest DigestOfJson(const nlohmann::json& value) {
  return Digest::Of({value.dump()});
}

}  // namespace

absl::StatusOr<Manifest> Manifest::Parse(absl::string_view text) {
  SJ_ASSIGN_OR_RETURN(const nlohmann::json kernels, ParseKernels(text));
  Manifest manifest;
  for (const nlohmann::json& entry : kernels) {
    manifest.entries.push_back(ReadManifestEntry(
        entry, absl::StrCat("kernels[", manifest.entries.size(), "]")));
  }
  return manifest;
}

absl::StatusOr<std::string> ReadManifestText(const File& file) {
  std::string text;
  std::string chunk(size_t{64} << 10, '\0');
  while (text.size() <= Manifest::kMaxBytes) {
    SJ_ASSIGN_OR_RETURN(const size_t size, file.Read(absl::MakeSpan(chunk)));
    text.append(chunk, 0, size);
    if (size < chunk.size()) break;
  }
  return text;
}

absl::StatusOr<std::string> ReadManifestText(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return SystemError(kFileError, "cannot open");
  return ReadManifestText(file);
}

absl::StatusOr<std::string> EntryAdder::Add(
    absl::string_view text, absl::Span<const std::string> entries) {
  const std::string empty = absl::StrCat(R"({"version": )", Manifest::kVersion,
                                         R"(, "kernels": [)", "\n]}\n");
  if (text.empty()) text = empty;
  if (std::exchange(text_, {}) != text) {
    SJ_ASSIGN_OR_RETURN(const nlohmann::json kernels, ParseKernels(text));
    known_.clear();
    for (const nlohmann::json& entry : kernels)
      known_.insert(DigestOfJson(entry));
    count_ = kernels.size();
  }
  // The only other key holds a number, so the last bracket ends the list.
  const absl::string_view head =
      absl::StripTrailingAsciiWhitespace(text.substr(0, text.rfind(']')));
  std::string result(head);
  for (const std::string& entry : entries) {
    SJ_ASSIGN_OR_RETURN(
        const nlohmann::json parsed,
        ParseStrictJson(entry, Manifest::kMaxDepth, Manifest::kMaxEntries));
    if (!known_.insert(DigestOfJson(parsed)).second) continue;
    absl::StrAppend(&result, count_++ == 0 ? "" : ",", "\n  ", entry);
  }
  absl::StrAppend(&result, text.substr(head.size()));
  SJ_RETURN_IF_ERROR(CheckManifestSize(result.size(), count_));
  text_ = result;
  return result;
}

}  // namespace sj
