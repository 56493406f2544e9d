#include "runtime/cpu/quota.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"

namespace sj {
namespace {

constexpr int kNoQuota = std::numeric_limits<int>::max();

// Empty if it cannot be read.
std::string TextOfSystemFile(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> chunk{};
  for (size_t size = chunk.size(); file.is_open() && size == chunk.size();) {
    size = file.Read(absl::MakeSpan(chunk)).value_or(0);
    text.append(chunk.data(), size);
  }
  return text;
}

bool ListsCpu(absl::string_view controllers) {
  return absl::StrContains(absl::StrCat(",", controllers, ","), ",cpu,");
}

struct ControlGroup {
  bool is_version_1 = false;
  std::string path;
};

// Lines are "4:cpu,cpuacct:/path" in version 1 and "0::/path" in version 2.
// Where there are both, the first has the controller.
ControlGroup CpuControlGroup(const std::string& root) {
  const std::string text = TextOfSystemFile(root + "/proc/self/cgroup");
  ControlGroup group;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (ListsCpu(fields[1])) return {true, fields[2]};
    if (fields[1].empty()) group.path = fields[2];
  }
  return group;
}

int QuotaOfFolder(const std::string& folder, bool is_version_1) {
  // No limit is written as -1 in version 1, and as "max" in version 2.
  const std::string text =
      is_version_1 ? TextOfSystemFile(folder + "/cpu.cfs_quota_us") +
                         TextOfSystemFile(folder + "/cpu.cfs_period_us")
                   : TextOfSystemFile(folder + "/cpu.max");
  const std::vector<absl::string_view> words =
      absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  int64_t time = 0;
  int64_t period = 0;
  if (words.size() != 2 || !absl::SimpleAtoi(words[0], &time) ||
      !absl::SimpleAtoi(words[1], &period) || time <= 0 || period <= 0) {
    return kNoQuota;
  }
  return static_cast<int>(std::min<int64_t>((time - 1) / period + 1, kNoQuota));
}

// The table of mounts writes a space as \040. The root becomes "".
std::string PathInMountTable(absl::string_view field) {
  std::string path;
  return absl::CUnescape(absl::StripSuffix(field, "/"), &path) ? path : "";
}

// A line of that table is "ID PARENT DEVICE TOP FOLDER ... - TYPE SOURCE
// OPTIONS". FOLDER shows the group TOP, which in a container is its own.
int QuotaSeenThrough(absl::string_view mount, const ControlGroup& group,
                     const std::string& root) {
  const std::vector<absl::string_view> fields = absl::StrSplit(mount, ' ');
  constexpr size_t kMinFields = 10;
  if (fields.size() < kMinFields) return kNoQuota;
  const absl::string_view type = fields[fields.size() - 3];
  if (group.is_version_1 ? type != "cgroup" || !ListsCpu(fields.back())
                         : type != "cgroup2") {
    return kNoQuota;
  }
  absl::string_view below = absl::StripSuffix(group.path, "/");
  if (!absl::ConsumePrefix(&below, PathInMountTable(fields[3])) ||
      !(below.empty() || below.front() == '/') ||
      absl::StartsWith(below, "/..")) {
    return kNoQuota;
  }
  const std::string top = root + PathInMountTable(fields[4]);
  int quota = QuotaOfFolder(top, group.is_version_1);
  for (; !below.empty(); below = below.substr(0, below.rfind('/'))) {
    quota = std::min(
        quota, QuotaOfFolder(absl::StrCat(top, below), group.is_version_1));
  }
  return quota;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root) {
  const ControlGroup group = CpuControlGroup(root);
  if (group.path.empty()) return std::nullopt;
  const std::string mounts = TextOfSystemFile(root + "/proc/self/mountinfo");
  int quota = kNoQuota;
  for (const absl::string_view mount : absl::StrSplit(mounts, '\n')) {
    quota = std::min(quota, QuotaSeenThrough(mount, group, root));
  }
  return quota == kNoQuota ? std::nullopt : std::optional(quota);
}

}  // namespace sj
