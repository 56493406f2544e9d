#include "graph/manifest/manifest.h"

#include <cmath>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graph/manifest/entry_writer.h"
#include "session/precompile.h"
#include "tests/precompile/support.h"

namespace sj {
namespace {

using ::testing::StartsWith;

constexpr const char* kFmod = R"({"op": "fmod", "inputs": ["f32[n]", 2.5]})";

constexpr const char* kWrittenProgram =
    R"({"inputs": ["x0: f32[n%2<=64,8]", "x1: i64[-1]"],
   "constants": ["c0: f32[8]"],
   "nodes": [
     {"op": "fmod", "inputs": ["x0", "c0"], "outputs": ["v0"]},
     {"op": "ne", "inputs": ["v0", "-inf"], "outputs": ["v1"]},
     {"op": "bincount", "inputs": ["x1"], "attrs": {"length": 5}, "outputs": ["v2"]}],
   "outputs": ["v2", "v1"],
   "strided": true})";

std::string Rewritten(absl::string_view text) {
  const Manifest::Entry entry = EntryOf(text);
  return WriteManifestEntry(Must(entry.program), entry.coverage);
}

std::string ErrorOfFile(absl::string_view text) {
  return MessageOf(Manifest::Parse(text).status());
}

// The error of an entry that follows a good one.
std::string ErrorOfEntry(absl::string_view entry) {
  const Manifest manifest =
      Manifest::Parse(ManifestOf(absl::StrCat(kFmod, ",", entry))).value();
  EXPECT_TRUE(manifest.entries.at(0).program.ok());
  return MessageOf(manifest.entries.at(1).program.status());
}

TEST(Manifest, GivesEachArgumentToItsParameter) {
  const Manifest manifest = Manifest::Parse(ManifestOf(R"(
      {"op": "scatter_reduce", "inputs": ["f32[n]", "i64[m]", "f32[m]"],
       "attrs": {"dim": -1, "reduce": "amax", "include_self": false}},
      {"op": "bincount", "inputs": ["i32[-1]", null], "attrs": {"length": 7.0}},
      {"op": "fmod", "inputs": ["f16[3]", 2.5]})"))
                                .value();
  const auto node = [&](int i) -> const Node& {
    return manifest.entries.at(i).program.value().nodes()[0];
  };
  EXPECT_EQ(node(0).call().Tensor("index").type.ToString(), "i64[m]");
  EXPECT_EQ(node(0).call().Int("dim"), -1);
  EXPECT_EQ(node(0).call().Choice("reduce"), "amax");
  EXPECT_FALSE(node(0).call().Bool("include_self"));
  EXPECT_FALSE(node(1).call().Has("weights"));
  EXPECT_EQ(node(1).inferred().outputs[0].ToString(), "i64[7]");
  EXPECT_EQ(std::get<double>(node(2).call()["other"]), 2.5);
}

TEST(Manifest, ReadsListsOfTensorsAndOfNumbers) {
  const Manifest manifest = Manifest::Parse(ManifestOf(R"(
      {"op": "chunk_cat", "inputs": ["f32[n]", "f32[4,3]", "f32[n]"],
       "attrs": {"dim": 0, "num_chunks": 2}},
      {"op": "interpolate", "inputs": ["u8[1,3,h,w]"],
       "attrs": {"scale_factor": [2, 1.5]}})"))
                                .value();
  const auto result = [&](int i) {
    const Program& program = manifest.entries.at(i).program.value();
    return program.type(program.outputs().front().value).ToString();
  };
  EXPECT_EQ(result(0), "f32[2,2*ceildiv(n,2)+6]");
  EXPECT_EQ(result(1), "u8[1,3,2*h,scale(w,1.5)]");
  const auto error_of = [](absl::string_view inputs) {
    return ErrorOfEntry(
        absl::StrCat(R"({"op": "chunk_cat", "inputs": )", inputs,
                     R"(, "attrs": {"dim": 0, "num_chunks": 2}})"));
  };
  EXPECT_THAT(error_of("[]"), testing::HasSubstr("tensors must be"));
  EXPECT_THAT(error_of(R"(["f32[2]", 1])"), testing::HasSubstr("only tensors"));
}

TEST(Manifest, ReadsAProgram) {
  const auto [place, program, coverage] = EntryOf(kWrittenProgram);
  Must(program.status());
  EXPECT_FALSE(coverage.eager);
  EXPECT_TRUE(coverage.strided);
  EXPECT_EQ(program->type(program->constants()[0].value).ToString(), "f32[8]");
  EXPECT_EQ(program->type(program->outputs()[0].value).ToString(), "i64[5]");
  EXPECT_EQ(program->nodes()[1].inputs, program->nodes()[0].outputs);
  EXPECT_EQ(program->nodes()[1].call().Number("other"), -INFINITY);
}

TEST(Manifest, HoldsSizesStateAndRelaxation) {
  Program program;
  const ValueId x = Must(program.AddInput("i64[-1]"));
  const Dim past = Must(program.AddSizeInput("size0<=9"));
  const NamedArgument tensor = {"", TensorArgument{0}};
  const ValueId counts =
      Must(program.AddCall("bincount", {tensor}, {x})).front();
  const Dim size =
      past + program.type(x).shape[0] * program.type(counts).shape[0];
  const ValueId sum =
      Must(program.AddCall("add", {tensor, {"", size}}, {x})).front();
  Must(program.AddOutput(sum, x));
  Must(program.AddOutput(x));
  const std::string entry = WriteManifestEntry(program, {.relaxed = true});
  for (const char* part : {R"(["x0: i64[size1]", "size[size0<=9]"])",
                           R"("measures": "size2")", R"("op": "from_size")",
                           R"("outputs": [{"value": "v2", "in": "x0"}, "x0"])",
                           R"("relaxed": true)"}) {
    EXPECT_THAT(entry, HasSubstr(part));
  }
  EXPECT_EQ(Rewritten(entry), entry);
  const Manifest::Entry read = EntryOf(entry);
  SJ_EXPECT_OK(KernelsFor(*read.program, read.coverage, HostTarget()));
}

TEST(Manifest, ReadsTheExampleInTheDocs) {
  const std::string page = ReadFile(SJ_FORMATS_PAGE);
  const size_t start = page.find('{', page.find("```json"));
  const Manifest manifest = Must(
      Manifest::Parse(page.substr(start, page.find("```", start) - start)));
  EXPECT_THAT(manifest.entries, Not(IsEmpty()));
  for (const Manifest::Entry& entry : manifest.entries) {
    SJ_EXPECT_OK(entry.program);
  }
}

TEST(Manifest, WritesWhatItRead) {
  for (
      const char* entry :
      {kFmod, kWrittenProgram,
       R"({"op": "fmod", "inputs": ["f32[-1]", "nan"], "out": "f64"})",
       R"({"op": "fmod", "inputs": ["i32[-1]", 2.0], "strided": true})",
       R"({"op": "one_hot", "inputs": ["i64[n]", 1, 7]})",
       R"({"op": "reshape", "inputs": ["u8[n,4]"], "attrs": {"shape": "2*n,2"}})",
       (R"({"op": "chunk_cat", "inputs": ["u8[n]", "u8[2*n]"], )"
        R"("attrs": {"dim": 0, "num_chunks": 2}})")}) {
    EXPECT_EQ(Rewritten(entry), entry);
  }
  EXPECT_EQ(
      Rewritten(R"({"op": "fmod", "inputs": ["f32[n]", 2.5], "out": "f32"})"),
      kFmod);
  for (const auto& [place, program, coverage] : EveryEntry().entries) {
    const std::string written = WriteManifestEntry(*program, coverage);
    EXPECT_EQ(Rewritten(written), written) << place;
  }
}

TEST(Manifest, PlacesMistakesInAProgram) {
  struct Case {
    const char* good;
    const char* bad;
    const char* error;
  };
  const Case cases[] = {
      {"x1: ", "", ".inputs[1]: 'i64[-1]' must be a name and a type"},
      {"x1: ", "x0: ", ".inputs[1]: an earlier value is named 'x0'"},
      {"x1: ", "nan: ", ".inputs[1]: 'nan' cannot be a value's name"},
      {"i64[-1]", "i64[", ".inputs[1]: bad type"},
      {"f32[8]", "f32[n]", ".constants[0]: a constant's sizes must be"},
      {"f32[8]", "f32[7]", ".nodes[0]: fmod: "},
      {R"("v0", "-inf")", R"("v2", 1)", ".nodes[1].inputs[0]: no input, "},
      {R"(["v1"])", R"(["v1", "w"])", ".nodes[1].outputs has 2 names"},
      {R"(["v1"])", R"("v1")", ".nodes[1].outputs must be a JSON array"},
      {R"(, "outputs": ["v1"])", "", ".nodes[1] lacks the key 'outputs'"},
      {R"(["v2", "v1"])", R"(["v2", 1])", ".outputs[1] must be a JSON string"},
      {R"(["v2", "v1"])", R"(["v2", {"value": "v1", "in": "v2"}])",
       ".outputs[1]: output 1 can be only an input's"},
      {"true", "1", ".strided must be a JSON boolean"},
      {"strided", "out", " has the unknown key 'out'"},
  };
  for (const auto& [good, bad, error] : cases) {
    EXPECT_THAT(
        ErrorOfEntry(absl::StrReplaceAll(kWrittenProgram, {{good, bad}})),
        StartsWith(absl::StrCat("kernels[1]", error)));
  }
}

TEST(Manifest, AddsOnlyNewEntriesAndKeepsTheRestOfTheText) {
  EntryAdder adder;
  const std::string one = Must(adder.Add("", {kFmod}));
  EXPECT_EQ(one, ManifestOf(absl::StrCat("\n  ", kFmod, "\n")) + "\n");
  EXPECT_EQ(Must(adder.Add(one, {R"({"inputs":["f32[n]",2.5],"op":"fmod"})"})),
            one);
  EXPECT_EQ(Must(adder.Add(R"({"kernels":[1 ] , "version":1})", {"2", "2"})),
            "{\"kernels\":[1,\n  2 ] , \"version\":1}");
  // What it remembers of another text plays no part.
  EXPECT_EQ(Must(adder.Add(ManifestOf("2.0"), {"2", "2.0"})),
            ManifestOf("2.0,\n  2"));
}

TEST(Manifest, ReadsAByteOrderMarkAndWindowsLineEnds) {
  const std::string text =
      "\xEF\xBB\xBF" + ManifestOf(absl::StrCat("\r\n\t", kFmod, "\r\n"));
  EXPECT_TRUE(Manifest::Parse(text).value().entries.at(0).program.ok());
}

TEST(Manifest, PlacesMistakesInTheFile) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "line 1, column 1: "},
      {"{\"version\": 1,\n \"kernels\": [],}", "line 2, column 16: "},
      {"// A comment\n{}",
       "line 1, column 1: syntax error while parsing value - invalid literal; "
       "JSON has no comments"},
      {ManifestOf("") + " {}", "line 1, column 31: "},
      {ManifestOf("\"\xFF\""), "line 1, column 29: "},
      {ManifestOf("") + std::string("\n \0x", 4), "line 2, column 2: a NUL"},
      {"[]", "the manifest must be a JSON object; found array"},
      {R"({"kernels": []})", "the manifest lacks the key 'version'"},
      {R"({"version": 1})", "the manifest lacks the key 'kernels'"},
      {R"({"version": 2, "new": 0})", "version must be the number 1"},
      {R"({"version": "1", "kernels": []})", "version must be the number 1"},
      {R"({"version": 1, "kernel": []})", "the manifest has the unknown key"},
      {R"({"version": 1, "kernels": {}})", "kernels must be a JSON array"},
      {ManifestOf(R"({}, {"op": "a", "op": "b"})"),
       "kernels[1].op is given twice"},
      {ManifestOf(R"({"inputs": [0, 9223372036854775808]})"),
       "kernels[0].inputs[1] overflows"},
      {ManifestOf("-9223372036854775809"), "kernels[0] overflows"},
      {ManifestOf("1e999"), "kernels[0] overflows"},
  };
  for (const auto& [text, start] : cases) {
    EXPECT_THAT(ErrorOfFile(text), StartsWith(start)) << text;
  }
}

TEST(Manifest, PlacesMistakesInAnEntry) {
  const std::pair<const char*, const char*> cases[] = {
      {"3", "kernels[1] must be a JSON object"},
      {R"({"op": "fmod"})", "kernels[1] lacks the key 'inputs'"},
      {R"({"op": "fmod", "inputs": [], "attr": {}})",
       "kernels[1] has the unknown key 'attr'"},
      {R"({"op": 1, "inputs": []})", "kernels[1].op must be a JSON string"},
      {R"({"op": "fmud", "inputs": []})", "kernels[1].op: unknown operator"},
      {R"({"op": "fmod", "inputs": "f32[n]"})", "kernels[1].inputs must be"},
      {R"({"op": "fmod", "inputs": ["f32[n]", "f33[n]"]})",
       "kernels[1].inputs[1]: "},
      {R"({"op": "fmod", "inputs": [[[1]], 2]})",
       "kernels[1].inputs[0] cannot"},
      {R"({"op": "fmod", "inputs": ["f32[n]", 1, 2]})",
       "kernels[1].inputs[2] is one input too many"},
      {R"({"op": "fmod", "inputs": ["f32[n]", 1], "out": "f33"})",
       "kernels[1].out: "},
      {R"({"op": "fmod", "inputs": ["f32[n]"]})",
       "kernels[1]: fmod: other is missing"},
      {R"({"op": "fmod", "inputs": ["f32[2]", "f32[3]"]})",
       "kernels[1]: fmod: "},
      {R"({"op": "one_hot", "inputs": ["i64[n]"], "attrs": {"classes": 3}})",
       "kernels[1].attrs has the unknown key 'classes'"},
      {R"({"op": "one_hot", "inputs": ["i64[n]"], "attrs": {"axis": [[0]]}})",
       "kernels[1].attrs.axis cannot"},
      {R"({"op": "one_hot", "inputs": ["i64[n]"], "attrs": {"axis": 0.5}})",
       "kernels[1]: one_hot: axis must be an integer"},
  };
  for (const auto& [entry, start] : cases) {
    EXPECT_THAT(ErrorOfEntry(entry), StartsWith(start)) << entry;
  }
}

TEST(Manifest, EnforcesItsLimitsExactly) {
  std::string padded = ManifestOf("");
  padded.resize(Manifest::kMaxBytes, ' ');
  EXPECT_EQ(ErrorOfFile(padded), "");
  EXPECT_THAT(ErrorOfFile(padded + " "), HasSubstr("larger than 32 MiB"));
  EXPECT_THAT(
      MessageOf(Manifest::Parse(Must(ReadManifestText("/dev/zero"))).status()),
      HasSubstr("larger than 32 MiB"));

  const auto nested = [](size_t depth) {
    return ManifestOf(std::string(depth - 2, '[') +
                      std::string(depth - 2, ']'));
  };
  EXPECT_EQ(ErrorOfFile(nested(8)), "");
  EXPECT_THAT(ErrorOfFile(nested(9)), HasSubstr("nested more than 8 deep"));
  EXPECT_THAT(ErrorOfFile(nested(1000000)), HasSubstr("nested more than 8"));

  const auto entries = [](size_t count) {
    return ManifestOf(absl::StrJoin(std::vector<int>(count), ","));
  };
  EXPECT_EQ(ErrorOfFile(entries(100000)), "");
  EXPECT_THAT(ErrorOfFile(entries(100001)), HasSubstr("more than 100000"));
}

TEST(Manifest, RefusesDamagedTextWithoutThrowing) {
  const std::string good = ManifestOf(absl::StrCat(
      R"({"op": "one_hot", "inputs": ["i64[t,8]"], "attrs": {"axis": 0}},)",
      kWrittenProgram));
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = good;
    const size_t from = random() % text.size();
    text.replace(random() % text.size(), random() % 8,
                 good.substr(from, random() % 8));
    absl::StatusOr<Manifest> manifest;
    ASSERT_NO_THROW(manifest = Manifest::Parse(text)) << text;
    if (manifest.ok()) continue;
    EXPECT_EQ(manifest.status().code(), kValueError) << text;
  }
}

}  // namespace
}  // namespace sj
