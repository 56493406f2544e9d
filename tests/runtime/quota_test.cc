#include "runtime/cpu/quota.h"

#include <optional>
#include <string>

#include "tests/support/files.h"

namespace sj {
namespace {

// The files of a machine, under a folder.
class Quota : public testing::Test {
 protected:
  void Put(const std::string& path, const std::string& line) const {
    const fs::path file = root_ / path;
    fs::create_directories(file.parent_path());
    WriteFile(file, line + "\n");
  }

  void PutVersion1(const std::string& folder, const std::string& time) const {
    Put(folder + "/cpu.cfs_quota_us", time);
    Put(folder + "/cpu.cfs_period_us", "50000");
  }

  std::optional<int> Read() const { return CpuQuota(root_.path()); }

  const TempFolder root_;
};

TEST_F(Quota, IsRoundedUpAndNonsenseIsNone) {
  EXPECT_EQ(Read(), std::nullopt);
  Put("proc/self/cgroup", "0::/");
  Put("proc/self/mountinfo", "9 8 0:7 / /cg rw - cgroup2 cgroup rw");
  EXPECT_EQ(Read(), std::nullopt);
  for (const auto& [line, cores] : {std::pair("1000 100000", 1),
                                    {"200000 100000", 2},
                                    {"250000 100000", 3}}) {
    Put("cg/cpu.max", line);
    EXPECT_EQ(Read(), cores) << line;
  }
  for (const char* line :
       {"max 100000", "", "5", "5 0", "-5 1", "9223372036854775807 1"}) {
    Put("cg/cpu.max", line);
    EXPECT_EQ(Read(), std::nullopt) << line;
  }
}

TEST_F(Quota, IsTheTightestOfNestedGroups) {
  Put("proc/self/cgroup", "0::/pods/a:b/box");
  Put("proc/self/mountinfo",
      std::string(5000, 'x') +
          "\n9 8 0:7 / /c\\040g rw shared:4 master:1 - cgroup2 cgroup2 rw");
  Put("c g/pods/a:b/box/cpu.max", "max 100000");
  Put("c g/pods/other/cpu.max", "100000 100000");
  Put("c g/pods/cpu.max", "800000 100000");
  EXPECT_EQ(Read(), 8);
  Put("c g/pods/a:b/cpu.max", "400000 100000");
  Put("c g/pods/a:b/box/cpu.max", "600000 100000");
  EXPECT_EQ(Read(), 4);
}

TEST_F(Quota, OfVersion1IsFoundWhereAContainerSeesOnlyItsOwnGroup) {
  Put("proc/self/cgroup",
      "5:cpuset:/x\n4:cpuacct,cpu:/docker/12/job\n0::/docker/12");
  Put("proc/self/mountinfo",
      "6 1 0:4 /docker/12 /unified rw - cgroup2 cgroup2 rw\n"
      "7 1 0:5 /docker/12 /cpuset rw - cgroup cgroup rw,cpuset\n"
      "8 1 0:6 /docker/1 /neighbour rw - cgroup cgroup rw,cpuacct,cpu\n"
      "9 1 0:6 /docker/12 /cpu rw - cgroup cgroup rw,cpuacct,cpu");
  PutVersion1("cpuset", "50000");
  PutVersion1("neighbour", "50000");
  PutVersion1("cpu/job", "-1");
  EXPECT_EQ(Read(), std::nullopt);
  PutVersion1("cpu", "150000");
  EXPECT_EQ(Read(), 3);
  PutVersion1("cpu/job", "100000");
  EXPECT_EQ(Read(), 2);
}

}  // namespace
}  // namespace sj
