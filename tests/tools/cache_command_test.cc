// shapejit cache list|verify|prune|clear

#include <chrono>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "cache/disk_cache.h"
#include "tests/support/command.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

class CacheCommandTest : public testing::Test {
 protected:
  // Three entries of 2 KiB, used in the order of their names.
  CacheCommandTest() {
    for (const std::string name : {"a", "b", "c"}) {
      Must(DiskCache(path_).Write(Digest::Of({name}),
                                  {name + "(input f32[n])", "cuda:sm_90",
                                   "gpu/map.h", std::string(1922, 'x')}));
    }
  }

  static std::string FileOf(const std::string& name,
                            uint32_t version = kEntryVersion) {
    return absl::StrCat(Digest::Of({name}).ToHex(), ".v", version, ".kernel");
  }

  CommandResult Cache(std::vector<std::string> words) const {
    words.insert(words.begin(), {SJ_CLI, "cache"});
    return RunCommand(words, [&] {
      setenv("SHAPEJIT_CACHE_DIR", path_.c_str(), 1);
      setenv("SHAPEJIT_CACHE_MAX_BYTES", max_bytes_.c_str(), 1);
    });
  }

  std::string TextOf(const std::string& action, int status = 0) const {
    const CommandResult result = Cache({action});
    EXPECT_EQ(result.status, status) << result.err;
    return result.out;
  }

  // With no white space.
  std::string JsonOf(const std::string& action, int status = 0) const {
    CommandResult result = Cache({action, "--json"});
    EXPECT_EQ(result.status, status) << result.err;
    std::erase_if(result.out, absl::ascii_isspace);
    return result.out;
  }

  const TempFolder folder_;
  std::string path_ = folder_.path();
  std::string max_bytes_;
};

TEST_F(CacheCommandTest, ListShowsOperatorsTypesTargetsAndSizes) {
  fs::resize_file(folder_ / FileOf("a"), 100);
  WriteFile(folder_ / FileOf("old", 1), "old");
  Must(DiskCache(path_).Read(Digest::Of({"b"})));
  const std::string text = TextOf("list");
  EXPECT_THAT(text,
              testing::ContainsRegex(
                  "2\\.0 KiB  cuda:sm_90  c.input f32.n.. .gpu/map.h.\n.*"
                  "2\\.0 KiB  cuda:sm_90  b.input f32.n.. .gpu/map.h.\n"));
  EXPECT_THAT(text, AllOf(HasSubstr("\n" + FileOf("c").substr(0, 8) + "  "),
                          HasSubstr("(damaged)"), HasSubstr("(older format)"),
                          HasSubstr("4 entries, 4.1 KiB of at most 1.0 GiB")));
  EXPECT_THAT(JsonOf("list"),
              AllOf(HasSubstr(R"("bytes":4199,"max_bytes":1073741824,)"),
                    HasSubstr(FileOf("b") + R"(","bytes":2048,)"),
                    HasSubstr(R"json("operator":"b(inputf32[n])",)json"
                              R"("target":"cuda:sm_90","kernel":"gpu/map.h")"),
                    HasSubstr(R"("state":"damaged","error":)")));
}

TEST_F(CacheCommandTest, VerifyNamesDamageAndPruneRemovesIt) {
  const auto last_used = fs::last_write_time(folder_ / FileOf("a"));
  EXPECT_THAT(TextOf("verify"), HasSubstr("3 entries checked"));
  fs::resize_file(folder_ / FileOf("b"), 1000);
  EXPECT_THAT(TextOf("verify", 1),
              HasSubstr(FileOf("b") + ": its checksum is wrong"));
  EXPECT_THAT(JsonOf("verify", 1),
              HasSubstr(R"("checked":3,"damaged":[{"file":")" + FileOf("b")));
  EXPECT_THAT(TextOf("prune"),
              HasSubstr("1 entry removed (1000 B) and 2 kept (4.0 KiB)"));
  EXPECT_THAT(JsonOf("verify"), HasSubstr(R"("checked":2,"damaged":[])"));
  EXPECT_TRUE(fs::last_write_time(folder_ / FileOf("a")) == last_used);
}

TEST_F(CacheCommandTest, PruneKeepsTheMostRecentThatFit) {
  max_bytes_ = "4096";
  WriteFile(folder_ / ".shapejit-1.tmp", "being written");
  WriteFile(folder_ / ".shapejit-2.tmp", "abandoned");
  fs::last_write_time(folder_ / ".shapejit-2.tmp",
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_THAT(JsonOf("prune"), HasSubstr(R"("removed":1,"removed_bytes":2048,)"
                                         R"("kept":2,"kept_bytes":4096)"));
  EXPECT_THAT(folder_.Names(),
              testing::UnorderedElementsAre(".shapejit-1.tmp", FileOf("b"),
                                            FileOf("c")));
}

TEST_F(CacheCommandTest, ClearRemovesAllThatIsOurs) {
  for (const std::string& name : {FileOf("a", 1), std::string("notes.txt"),
                                  std::string(".shapejit-1.tmp")}) {
    WriteFile(folder_ / name, "");
  }
  EXPECT_THAT(TextOf("clear"), HasSubstr("4 entries removed (6.0 KiB)"));
  EXPECT_THAT(folder_.Names(), ElementsAre("notes.txt"));
}

TEST_F(CacheCommandTest, AnAbsentFolderIsEmptyAndStaysAbsent) {
  path_ = folder_ / "absent\xff";
  for (const char* action : {"list", "verify", "prune", "clear"}) {
    EXPECT_THAT(TextOf(action), testing::StartsWith("0 entries"));
    EXPECT_THAT(JsonOf(action), HasSubstr("absent"));
  }
  EXPECT_FALSE(fs::exists(path_));
}

TEST_F(CacheCommandTest, AWrongCallOrAnUnusableFolderRemovesNothing) {
  EXPECT_EQ(Cache({}).status, 2);
  EXPECT_EQ(Cache({"purge"}).status, 2);
  EXPECT_EQ(Cache({"clear", "elsewhere"}).status, 2);
  EXPECT_EQ(Cache({"list", "clear"}).status, 2);
  fs::permissions(path_, fs::perms::all);
  const CommandResult shared = Cache({"clear"});
  EXPECT_EQ(shared.status, 1);
  EXPECT_THAT(shared.err, HasSubstr("other users can write it"));
  max_bytes_ = "lots";
  EXPECT_EQ(Cache({"prune"}).status, 2);
  EXPECT_EQ(folder_.Names().size(), 3);
}

}  // namespace
}  // namespace sj
