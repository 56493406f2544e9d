#include "tools/npy.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <string>

#include "tests/support/concurrency.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"
#include "tools/literal.h"

namespace sj {
namespace {

std::string NpyDict(const std::string& descr, const std::string& shape,
                    const std::string& fortran_order = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran_order +
         ", 'shape': " + shape + ", }";
}

// Padded so that the data starts at byte 128, as NumPy does for small ranks.
std::string NpyBytes(std::string dict, const std::string& data,
                     char version = 1) {
  std::string start = std::string("\x93NUMPY") + version + '\0';
  const size_t length_bytes = version == 1 ? 2 : 4;
  dict.resize(127 - start.size() - length_bytes, ' ');
  start += static_cast<char>(dict.size() + 1);
  return start + std::string(length_bytes - 1, '\0') + dict + '\n' + data;
}

class NpyTest : public testing::Test {
 protected:
  absl::StatusOr<HostArray> Read(const std::string& bytes) {
    WriteFile(file_, bytes);
    return ReadNpy(file_);
  }
  std::string ReadAsText(const std::string& bytes) {
    return FormatLiteral(Must(Read(bytes)));
  }

  const TempFolder folder_;
  const std::string file_ = folder_ / "x.npy";
};

TEST_F(NpyTest, ReadsEveryVersionAndOrder) {
  for (const char version : {1, 2, 3}) {
    const auto read = [&](const std::string& dict) {
      return ReadAsText(NpyBytes(dict, "\1\2\3\4\5\6\7\10", version));
    };
    EXPECT_EQ(read(NpyDict("|u1", "(2, 4)")), "u8:[[1,2,3,4],[5,6,7,8]]");
    EXPECT_EQ(read(NpyDict("|u1", "(2, 4)", "True")),
              "u8:[[1,3,5,7],[2,4,6,8]]");
    EXPECT_EQ(read(NpyDict("|i1", "(2, 2, 2)", "True")),
              "i8:[[[1,5],[3,7]],[[2,6],[4,8]]]");
    EXPECT_EQ(read(NpyDict("<i2", "(4,)")), "i16:[513,1027,1541,2055]");
    EXPECT_EQ(read(NpyDict(">i2", "(2, 2)", "True")),
              "i16:[[258,1286],[772,1800]]");
  }
}

TEST_F(NpyTest, ReadsScalarsEmptyArraysAndOtherWritersHeaders) {
  EXPECT_EQ(ReadAsText(NpyBytes(NpyDict(">f4", "()"), {"\x3f\xc0\0\0", 4})),
            "f32:1.5");
  EXPECT_THAT(
      Must(Read(NpyBytes(NpyDict("<f8", "(3, 0)", "True"), ""))).shape(),
      ElementsAre(3, 0));
  EXPECT_EQ(
      ReadAsText(NpyBytes(
          R"({"shape":(2L,),"fortran_order":False,"descr":"u1"})", "\1\2")),
      "u8:[1,2]");
}

TEST_F(NpyTest, RefusesEveryTruncation) {
  for (const char version : {1, 2}) {
    const std::string bytes =
        NpyBytes(NpyDict("<i2", "(2,)"), "\1\2\3\4", version);
    for (size_t size = 0; size < bytes.size(); ++size) {
      SJ_EXPECT_ERROR(Read(bytes.substr(0, size)), kFileError,
                      file_ + ": it is cut off");
    }
  }
}

TEST_F(NpyTest, SaysWhatIsWrong) {
  const auto read = [&](const std::string& dict) {
    return Read(NpyBytes(dict, "12345678"));
  };
  SJ_EXPECT_ERROR(ReadNpy(file_), kFileError, "No such file");
  SJ_EXPECT_ERROR(ReadNpy(folder_.path()), kFileError, "Is a directory");
  SJ_EXPECT_ERROR(Read("1,2,3\n"), kFileError, "not a .npy file");
  SJ_EXPECT_ERROR(Read("PK\3\4"), kFileError, ".npz");
  SJ_EXPECT_ERROR(Read(NpyBytes("", "", 4)), kFileError, "version (4)");
  SJ_EXPECT_ERROR(Read("\x93NUMPY\2\1\xff\xff\xff\xff"), kFileError, "limit");
  SJ_EXPECT_ERROR(read("{}"), kFileError, "no 'descr'");
  SJ_EXPECT_ERROR(read("{'descr': [('a', '<f4')]}"), kTypeError, "structured");
  SJ_EXPECT_ERROR(read(NpyDict("<c8", "(1,)")), kTypeError, "'<c8'");
  SJ_EXPECT_ERROR(read(NpyDict("|O", "(1,)")), kTypeError, "'|O'");
  SJ_EXPECT_ERROR(read(NpyDict("|u1", "(1,)", "0")), kFileError, "neither");
  SJ_EXPECT_ERROR(read(NpyDict("|u1", "8")), kFileError, "not a tuple");
  SJ_EXPECT_ERROR(read(NpyDict("|u1", "(n,)")), kFileError, "'n'");
  SJ_EXPECT_ERROR(read(NpyDict("|u1", "(-1,)")), kShapeError, "negative");
  SJ_EXPECT_ERROR(read(NpyDict("|u1", "(1,1,1,1,1,1,1,1,1)")), kShapeError,
                  "rank (9)");
  SJ_EXPECT_ERROR(read(NpyDict("<f8", "(4294967296, 4294967296)")), kShapeError,
                  "overflows");
  SJ_EXPECT_ERROR(read(NpyDict("|u1", "(1000000000000000,)")), kFileError,
                  "8 of 1000000000000000 bytes");
}

TEST_F(NpyTest, WritesNumPysLayoutAndReadsItBack) {
  Must(WriteNpy(file_, Must(ParseLiteral("i16:[513,1027]"))));
  EXPECT_EQ(ReadFile(file_), NpyBytes(NpyDict("<i2", "(2,)"), "\1\2\3\4"));
  for (const DType dtype : kDTypes) {
    for (const char* elements : {":1", ":[]", ":[[1,0,1],[0,0,1]]"}) {
      const HostArray array =
          Must(ParseLiteral(absl::StrCat(NameOf(dtype), elements)));
      Must(WriteNpy(file_, array));
      EXPECT_EQ(FormatLiteral(Must(ReadNpy(file_))), FormatLiteral(array));
    }
  }
}

TEST_F(NpyTest, AFailedWriteLeavesTheOldFile) {
  WriteFile(file_, "old");
  InChild([&] {
    (void)signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {130, 130};
    setrlimit(RLIMIT_FSIZE, &limit);
    SJ_EXPECT_ERROR(WriteNpy(file_, Must(ParseLiteral("i64:[1,2]"))),
                    kFileError, "ulimit -f");
  });
  EXPECT_EQ(ReadFile(file_), "old");
  EXPECT_THAT(folder_.Names(), ElementsAre("x.npy"));
}

TEST_F(NpyTest, AReplacedFileKeepsItsPermissionsAndLinks) {
  WriteFile(file_, "old");
  fs::permissions(file_, fs::perms{0660});
  fs::create_symlink(file_, folder_ / "link");
  InChild([&] {
    umask(022);
    SJ_EXPECT_OK(WriteNpy(folder_ / "link", Must(ParseLiteral("u8:7"))));
  });
  EXPECT_EQ(FormatLiteral(Must(ReadNpy(file_))), "u8:7");
  EXPECT_EQ(fs::status(file_).permissions(), fs::perms{0660});
}

}  // namespace
}  // namespace sj
