// The settings of a remote cache. No error quotes one, since any may be a
// secret, if only by mistake.

#ifndef SHAPEJIT_SESSION_REMOTE_SETTINGS_H_
#define SHAPEJIT_SESSION_REMOTE_SETTINGS_H_

#include <optional>
#include <string>

#include "base/status.h"
#include "jit/workers/protocol.h"

namespace sj {

// What the caller has chosen. The rest comes from the environment.
struct RemoteOptions {
  std::optional<std::string> url;  // Empty for no remote cache.
  std::optional<std::string> signing_key;
  std::optional<std::string> trusted_keys;
};

absl::StatusOr<RemoteSetup> ResolveRemote(const RemoteOptions& options);

}  // namespace sj

#endif  // SHAPEJIT_SESSION_REMOTE_SETTINGS_H_
