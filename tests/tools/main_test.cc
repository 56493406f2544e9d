// The shapejit command, as a user runs it.

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ops/core/op.h"
#include "tests/support/command.h"
#include "tests/support/matchers.h"
#include "tools/literal.h"
#include "tools/npy.h"

namespace sj {
namespace {

using Words = std::vector<std::string>;

CommandResult Shapejit(Words words, const std::function<void()>& prepare = {}) {
  words.insert(words.begin(), SJ_CLI);
  return RunCommand(words, prepare);
}

std::string OutputOf(const Words& words) {
  const CommandResult result = Shapejit(words);
  EXPECT_EQ(result.status, 0) << result.err;
  return result.out;
}

void ExpectExit(int status, const Words& words, const std::string& message) {
  const CommandResult result = Shapejit(words);
  EXPECT_EQ(result.status, status) << result.err;
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr(message));
}

TEST(CommandLine, EveryExampleGivesItsOutputAndAgainFromItsRecordedBundle) {
  const auto run_examples = [](const std::function<void()>& prepare) {
    for (const Op& op : AllOps()) {
      Words words = op.example.arguments;
      words.insert(words.begin(), {"run", op.name});
      const CommandResult result = Shapejit(words, prepare);
      EXPECT_EQ(result.status, 0) << result.err;
      EXPECT_EQ(result.out, op.example.output + "\n");
    }
  };
  const TempFolder folder;
  const std::string manifest = folder / "manifest.json";
  const std::string bundle = folder / "bundle";
  run_examples([&] { setenv("SHAPEJIT_RECORD", manifest.c_str(), 1); });
  OutputOf({"precompile", manifest, "--target", "cpu", "-o", bundle});
  run_examples([&] {
    setenv("SHAPEJIT_BUNDLES", bundle.c_str(), 1);
    setenv("SHAPEJIT_COMPILE", "never", 1);
    setenv("SHAPEJIT_CACHE_DIR", (folder / "empty").c_str(), 1);
  });
}

TEST(CommandLine, TheOperatorReferenceIsUpToDate) {
  const std::string reference = OutputOf({"ops", "--all"});
  EXPECT_THAT(ReadFile(SJ_SOURCE_DIR "/docs/operators.md"),
              testing::EndsWith(reference));
  const std::string list = OutputOf({"ops"});
  for (const Op& op : AllOps()) {
    EXPECT_THAT(list, HasSubstr(op.Signature()));
    EXPECT_THAT(reference, HasSubstr("## " + op.name + "\n"));
  }
  EXPECT_THAT(OutputOf({"ops", "fmod"}), testing::StartsWith("## fmod\n"));
}

TEST(CommandLine, RunsOnFilesAndCompilesOnlyTheFirstTime) {
  const TempFolder folder;
  const std::string file = folder / "x.npy";
  Must(WriteNpy(file, Must(ParseLiteral("f32:[7,-8]"))));
  const auto run = [&](const char* compile) {
    return Shapejit({"run", "fmod", file, "-3", "-o", file, "--stats"}, [&] {
      setenv("SHAPEJIT_CACHE_DIR", (folder / "cache").c_str(), 1);
      setenv("SHAPEJIT_COMPILE", compile, 1);
    });
  };
  EXPECT_EQ(run("sometimes").status, 2);
  EXPECT_EQ(run("never").status, 1);
  EXPECT_THAT(run("auto").err, testing::ContainsRegex("^compiles=[1-9]"));
  EXPECT_EQ(FormatLiteral(Must(ReadNpy(file))), "f32:[1,-2]");
  const CommandResult warm = run("never");
  EXPECT_EQ(warm.status, 0);
  EXPECT_THAT(warm.err, testing::ContainsRegex("^compiles=0 disk_hits=[1-9]"));
}

TEST(CommandLine, InfersTypesAndGuards) {
  EXPECT_EQ(OutputOf({"infer", "one_hot", "i64[batch,-1]", "num_classes=8"}),
            "i64[batch,-1,8]\n");
  EXPECT_EQ(OutputOf({"infer", "fmod", "f16[n]", "bf16[3]"}),
            "f32[3]\nguard: fmod: input dim 0 (n) and other dim 0 (3) must be "
            "equal, or one of them 1\n");
  EXPECT_EQ(OutputOf({"infer", "bincount", "i32[n]", "minlength=4"}),
            "i64[-1]\ndata-dependent: one size, of at least 4\n");
}

TEST(CommandLine, TakesListsOfTensorsAndOfNumbers) {
  EXPECT_EQ(
      OutputOf({"infer", "chunk_cat", "f32[4,-1]", "dim=0", "num_chunks=2"}),
      "f32[2,-1]\n");
  EXPECT_EQ(OutputOf({"infer", "chunk_cat", "tensors=i8[b,n]", "dim=1",
                      "tensors=i8[3,5,2]", "num_chunks=4", "dtype=f32"}),
            "f32[3,4,ceildiv(n,4)+4]\nguard: chunk_cat: tensors[1] dim 0 (3) "
            "must equal that of the tensors before it (b)\n");
  ExpectExit(1,
             {"infer", "chunk_cat", "f32[b,1]", "f32[2,1]", "f32[3,1]", "dim=1",
              "num_chunks=1"},
             "tensors[2] dim 0 (3) must equal");
  ExpectExit(2, {"run", "chunk_cat", "dim=0", "num_chunks=2"}, "tensors");

  EXPECT_EQ(OutputOf({"infer", "interpolate", "f32[1,1,-1]", "scale_factor=2"}),
            "f32[1,1,-1]\n");
  EXPECT_EQ(OutputOf({"infer", "upsample_nearest", "u8[n,3,h,w]",
                      "scale_factor=[2,0.5]"}),
            "u8[n,3,2*h,scale(w,0.5)]\nguard: upsample_nearest: input dim 3 "
            "(w) times scale_factor (0.5) must be at least 1\n");
}

TEST(CommandLine, TakesEachWordAsItIsTyped) {
  EXPECT_EQ(OutputOf({"run", "fmod", "f32:[1.25]", "-.5"}), "f32:[0.25]\n");
  EXPECT_EQ(OutputOf({"run", "fmod", "f32:[1.25]", "-inf"}), "f32:[1.25]\n");
  EXPECT_THAT(Shapejit({"run", "fmod", "[5,3]"}).err,
              HasSubstr("other is missing"));
}

TEST(CommandLine, RefusesTypesThatAreAmbiguousOrMultiplyOutTooFar) {
  EXPECT_THAT(Shapejit({"infer", "fmod", "f32[n%4%3]", "2"}).err,
              HasSubstr("bound twice"));
  const auto dims = [](const std::string& names) {
    std::vector<std::string> products;
    for (const char c : names) {
      products.push_back(absl::StrReplaceAll("(@1+@2+@3+1)*(@4+@5+@6+1)",
                                             {{"@", std::string(1, c)}}));
    }
    return absl::StrJoin(products, ",");
  };
  EXPECT_THAT(Shapejit({"infer", "fmod", "f32[" + dims("abc") + "]",
                        "f32[" + dims("def") + ",1,1,1]"})
                  .err,
              HasSubstr("terms"));
}

TEST(CommandLine, ListsDevices) {
  EXPECT_THAT(OutputOf({"devices"}), testing::ContainsRegex("cpu +.*thread"));
}

TEST(CommandLine, BadInputExitsWithOneAndWritesNothing) {
  const TempFolder folder;
  const std::string out = folder / "out.npy";
  ExpectExit(1, {"run", "fmod", "f32:[1,2]", "f32:[1,2,3]", "-o", out},
             "input f32[2], other f32[3]");
  ExpectExit(1, {"run", "fmod", folder / "absent.npy", "2", "-o", out},
             "fmod: input: " + folder / "absent.npy");
  ExpectExit(1,
             {"run", "put_along_axis", "i32:[1]", "i64:[55]", "9", "axis=0",
              "-o", out},
             "55");
  ExpectExit(1,
             {"run", "one_hot", "i64:[1]", "num_classes=100000000000000000",
              "-o", out},
             "cannot allocate");
  ExpectExit(1, {"run", "fmod", "f32:[1]", "2", "-o", folder / "no/out.npy"},
             "no/out.npy");
  ExpectExit(1, {"run", "fmod", "f32:[1]", "2", "--device", "abacus"},
             "abacus");
  ExpectExit(1, {"infer", "fmod", "f32[2", "2"}, "bad type 'f32[2'");
  EXPECT_THAT(folder.Names(), IsEmpty());
}

TEST(CommandLine, AWrongCallExitsWithTwo) {
  ExpectExit(2, {}, "Usage");
  ExpectExit(2, {"fly"}, "fly");
  ExpectExit(2, {"run"}, "op");
  ExpectExit(2, {"ops", "fmood"}, "fmood");
  ExpectExit(2, {"run", "fmod", "f32:[1]"}, "other is missing");
  ExpectExit(2, {"run", "fmod", "1", "2", "3"}, "one tensor too many");
  ExpectExit(2, {"run", "fmod", "1", "2", "-o", "a", "-o", "b"}, "-o");
  ExpectExit(2, {"run", "bincount", "i64:[1]", "bins=3"}, "'bins'");
  ExpectExit(2, {"run", "bincount", "i64:[1]", "length=x"}, "an integer");
}

}  // namespace
}  // namespace sj
