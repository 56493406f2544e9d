// Input far past each limit, given to a process that has little memory to
// spare.

#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <functional>
#include <string>

#include "graph/manifest/manifest.h"
#include "graph/program.h"
#include "tests/faults/fixture.h"
#include "tools/npy.h"

namespace sj {
namespace {

// Runs `body` in a process whose address space may grow by only so much.
void WithSpareMegabytes(rlim_t megabytes, const std::function<void()>& body) {
  InChild([&] {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * getpagesize() + (megabytes << 20);
    const rlimit limit = {bytes, bytes};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    body();
  });
}

std::string Repeated(const std::string& text, size_t count) {
  const size_t size = text.size() * count;
  std::string result = text;
  while (result.size() < size) result += result;
  result.resize(size);
  return result;
}

// In a message that a person can read.
void ExpectRefusal(const absl::Status& status, const std::string& reason) {
  EXPECT_THAT(std::string(status.message()), HasSubstr(reason));
  EXPECT_LT(status.message().size(), 500);
}

TEST(Limits, TextOfAType) {
  const std::string huge = "f32[" + std::string(32 << 20, '(');
  WithSpareMegabytes(16, [&] {
    const auto refusal = [](const std::string& text) {
      return Program().AddInput(text).status();
    };
    ExpectRefusal(refusal(huge), "longer than 1024 bytes");
    ExpectRefusal(ParseDims(huge, {}).status(), "longer than 1024 bytes");
    ExpectRefusal(refusal(huge.substr(0, 1024)), "nested 8 deep");
    ExpectRefusal(refusal("f32[" + Repeated("1,", 500) + "1]"), "than 8 dims");
    ExpectRefusal(refusal("f32[" + Repeated("(a+b+c+d)*", 100) + "1]"),
                  "16 terms");
    // Within the other limits, but 16 times longer to write out at each level.
    ExpectRefusal(
        refusal("f32[" + Repeated("floordiv(", 7) + "n" +
                Repeated("*(a+b+c+d+e+f+g+h+i+j+k+l+m+n+o+p),2)", 7) + "]"),
        "1024 factors");
    SJ_EXPECT_OK(refusal("f32[" + std::string(1019, 'n') + "]"));
  });
}

TEST(Limits, SizeOfAManifest) {
  const TempFolder folder;
  WriteFile(folder / "sparse.json", "{");
  fs::resize_file(folder / "sparse.json", uint64_t{8} << 30);
  for (const std::string& path :
       {folder / "sparse.json", std::string("/dev/zero")}) {
    WithSpareMegabytes(32 + 4 * (Manifest::kMaxBytes >> 20), [&] {
      ExpectRefusal(
          Manifest::Parse(Must(ReadManifestText(path))).status(),
          absl::StrCat("larger than ", Manifest::kMaxBytes >> 20, " MiB"));
    });
  }
}

TEST(Limits, NestingOfAManifest) {
  for (const std::string level : {"[", R"({"a":)"}) {
    const std::string text =
        Repeated(level, Manifest::kMaxBytes / level.size());
    WithSpareMegabytes(
        32, [&] { ExpectRefusal(Manifest::Parse(text).status(), "deep"); });
  }
}

TEST(Limits, EntriesOfAManifest) {
  const std::string text = R"({"version": 1, "kernels": [)" +
                           Repeated("{},", Manifest::kMaxBytes / 4) + "{}]}";
  WithSpareMegabytes(32, [&] {
    ExpectRefusal(
        Manifest::Parse(text).status(),
        absl::StrCat("kernels has more than ", Manifest::kMaxEntries));
  });
}

TEST(Limits, NodesOfAProgram) {
  WithSpareMegabytes(256, [] {
    Program program;
    ValueId value = Must(program.AddInput("bool[]"));
    const auto add_node = [&] {
      return program.AddCall("logical_not", {{"", TensorArgument{0}}}, {value});
    };
    for (size_t i = 0; i < Program::kMaxNodes; ++i) value = Must(add_node())[0];
    ExpectRefusal(add_node().status(),
                  absl::StrCat("at most ", Program::kMaxNodes, " nodes"));
    EXPECT_EQ(program.nodes().size(), Program::kMaxNodes);
    SJ_EXPECT_OK(program.AddOutput(value));
  });
}

TEST(Limits, SizesThatANpyFileClaims) {
  const TempFolder folder;
  WriteFile(folder / "header.npy",
            std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12));
  const std::string dict =
      "{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}";
  WriteFile(folder / "data.npy", std::string("\x93NUMPY\1\0", 8) +
                                     static_cast<char>(dict.size()) + '\0' +
                                     dict);
  WithSpareMegabytes(16, [&] {
    ExpectRefusal(ReadNpy(folder / "header.npy").status(), "the limit is");
    ExpectRefusal(ReadNpy(folder / "data.npy").status(), "cut off");
  });
}

}  // namespace
}  // namespace sj
