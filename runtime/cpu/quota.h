// The limit that a container or a service manager sets on processor time.

#ifndef SHAPEJIT_RUNTIME_CPU_QUOTA_H_
#define SHAPEJIT_RUNTIME_CPU_QUOTA_H_

#include <optional>
#include <string>

namespace sj {

// The tightest quota of this process's control group and of those above it, of
// version 1 or 2, in cores and rounded up. Nothing if there is none, or none
// that can be read. `root` goes before each absolute path.
std::optional<int> CpuQuota(const std::string& root = "");

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_QUOTA_H_
