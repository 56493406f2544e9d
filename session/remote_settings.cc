#include "session/remote_settings.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "session/environment.h"

namespace sj {
namespace {

constexpr size_t kPublicKeyDigits = 64;
constexpr size_t kMaxTrustedKeys = 64;

// The first that is set. A store of secrets may have added a line feed.
std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const absl::string_view value = absl::StripAsciiWhitespace(Variable(name));
    if (!value.empty()) return std::string(value);
  }
  return "";
}

bool IsHttp(absl::string_view url) {
  for (const absl::string_view scheme : {"http://", "https://"}) {
    if (!absl::StartsWithIgnoreCase(url, scheme)) continue;
    // With no host, an entry's name would be taken for one.
    return url.find_first_not_of("/?#", scheme.size()) == scheme.size();
  }
  return false;
}

// Such a name cannot lead a request to another host.
bool IsPlainName(absl::string_view name, absl::string_view punctuation) {
  return !name.empty() && std::ranges::all_of(name, [&](char letter) {
    return absl::ascii_isalnum(letter) ||
           absl::StrContains(punctuation, letter);
  });
}

absl::Status SetS3Credentials(RemoteSetup& setup) {
  setup.access_key = FirstVariable({"AWS_ACCESS_KEY_ID"});
  setup.secret_key = FirstVariable({"AWS_SECRET_ACCESS_KEY"});
  setup.session_token = FirstVariable({"AWS_SESSION_TOKEN"});
  if (setup.access_key.empty() != setup.secret_key.empty()) {
    return Error(kValueError,
                 "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set "
                 "together");
  }
  // These go into headers.
  if (std::ranges::any_of(setup.access_key + setup.session_token,
                          absl::ascii_iscntrl)) {
    return Error(
        kValueError,
        "AWS_ACCESS_KEY_ID and AWS_SESSION_TOKEN must each be one line");
  }
  return absl::OkStatus();
}

// `place` is the bucket, and then the prefix.
absl::Status SetS3Place(absl::string_view place, RemoteSetup& setup) {
  const auto [bucket, prefix] = std::pair<std::string, std::string>(
      absl::StrSplit(place, absl::MaxSplits('/', 1)));
  if (!IsPlainName(bucket, "-._")) {
    return Error(kValueError,
                 "SHAPEJIT_REMOTE_CACHE must have a bucket's name after s3://");
  }
  setup.region = FirstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (setup.region.empty()) setup.region = "us-east-1";
  if (!IsPlainName(setup.region, "-_")) {
    return Error(kValueError, "AWS_REGION must be a name, as in eu-west-1");
  }
  setup.url = FirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  setup.prefix = absl::StrCat(bucket, "/", prefix);
  if (IsHttp(setup.url)) return absl::OkStatus();
  if (!setup.url.empty()) {
    return Error(
        kValueError,
        "AWS_ENDPOINT_URL must start with http:// or https://, and a host");
  }
  std::string host =
      absl::StrCat("s3.", setup.region, ".amazonaws.com",
                   absl::StartsWith(setup.region, "cn-") ? ".cn" : "");
  // Amazon's certificates cover no name with a dot.
  if (IsPlainName(bucket, "-")) {
    host = absl::StrCat(bucket, ".", host);
    setup.prefix = prefix;
  }
  setup.url = "https://" + host;
  return absl::OkStatus();
}

absl::Status SetKeys(const RemoteOptions& options, RemoteSetup& setup) {
  setup.trusted_keys =
      absl::StrSplit(options.trusted_keys.value_or(
                         FirstVariable({"SHAPEJIT_REMOTE_TRUSTED_KEYS"})),
                     absl::ByAnyChar(",:; \t\r\n"), absl::SkipEmpty());
  const auto is_key = [](const std::string& key) {
    return key.size() == kPublicKeyDigits &&
           std::ranges::all_of(key, absl::ascii_isxdigit);
  };
  if (setup.trusted_keys.size() > kMaxTrustedKeys ||
      !std::ranges::all_of(setup.trusted_keys, is_key)) {
    return Error(kValueError, "SHAPEJIT_REMOTE_TRUSTED_KEYS must list up to ",
                 kMaxTrustedKeys,
                 " public keys as `shapejit cache keygen` prints them, with "
                 "commas between them");
  }
  const std::string file = options.signing_key.value_or(
      FirstVariable({"SHAPEJIT_REMOTE_SIGNING_KEY"}));
  if (file.empty()) {
    if (!setup.trusted_keys.empty()) return absl::OkStatus();
    return Error(
        kValueError,
        "SHAPEJIT_REMOTE_CACHE needs keys, since its entries are machine code. "
        "Run `shapejit cache keygen FILE` once. Set "
        "SHAPEJIT_REMOTE_TRUSTED_KEYS "
        "to what that prints, and SHAPEJIT_REMOTE_SIGNING_KEY to FILE on the "
        "machines that may upload");
  }
  if (access(file.c_str(), R_OK) != 0) {
    return SystemError(
        kValueError,
        "cannot read the file that SHAPEJIT_REMOTE_SIGNING_KEY names");
  }
  // Absolute, in case the host changes its working directory later.
  std::error_code ignored;
  setup.signing_key_file = std::filesystem::absolute(file, ignored);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RemoteSetup> ResolveRemote(const RemoteOptions& options) {
  const std::string url =
      options.url.value_or(FirstVariable({"SHAPEJIT_REMOTE_CACHE"}));
  RemoteSetup setup;
  if (url.empty()) return setup;
  constexpr absl::string_view kS3 = "s3://";
  if (absl::StartsWithIgnoreCase(url, kS3)) {
    SJ_RETURN_IF_ERROR(SetS3Place(url.substr(kS3.size()), setup));
    SJ_RETURN_IF_ERROR(SetS3Credentials(setup));
    setup.certificates = FirstVariable({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  } else if (IsHttp(url)) {
    setup.url = url;
    setup.certificates = FirstVariable({"SSL_CERT_FILE"});
  } else {
    return Error(kValueError,
                 "SHAPEJIT_REMOTE_CACHE must start with http://, https:// or "
                 "s3://, and a host or a bucket");
  }
  SJ_RETURN_IF_ERROR(SetKeys(options, setup));
  return setup;
}

}  // namespace sj
