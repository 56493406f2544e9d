#include "base/file.h"

#include <fcntl.h>

#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(PendingFile, ReplacesTheOldFileOnlyWhenPublished) {
  const TempFolder folder;
  WriteFile(folder / "a", "old");
  PendingFile file = Must(PendingFile::Create(AT_FDCWD, folder / "a", 0600));
  SJ_EXPECT_OK(file.Write("new"));
  EXPECT_EQ(ReadFile(folder / "a"), "old");
  SJ_EXPECT_OK(file.Publish());
  EXPECT_EQ(ReadFile(folder / "a"), "new");
  EXPECT_THAT(folder.Names(), ElementsAre("a"));
}

TEST(PendingFile, LeavesNothingIfAbandoned) {
  const TempFolder folder;
  SJ_EXPECT_OK(
      Must(PendingFile::Create(AT_FDCWD, folder / "a", 0600)).Write("half"));
  EXPECT_THAT(folder.Names(), IsEmpty());
}

}  // namespace
}  // namespace sj
