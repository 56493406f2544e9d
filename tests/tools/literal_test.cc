#include "tools/literal.h"

#include <string>

#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(Literal, RoundTrips) {
  for (const char* text :
       {"i64:7", "u8:[]", "i8:[[1],[2]]", "bool:[true,false]", "f32:[0.1,-2.5]",
        "f64:0.30000000000000004", R"(f16:["nan","inf","-inf"])",
        "i64:[-9223372036854775808,9223372036854775807]"}) {
    EXPECT_EQ(FormatLiteral(Must(ParseLiteral(text))), text);
  }
}

TEST(Literal, AnEmptyArrayPrintsAsOneListHoweverManyItHas) {
  EXPECT_THAT(Must(ParseLiteral("i8:[[],[]]")).shape(), ElementsAre(2, 0));
  EXPECT_EQ(FormatLiteral(Must(HostArray::Allocate(DType::kI8, {1 << 30, 0}))),
            "i8:[]");
}

TEST(Literal, RefusesWhatIsNotATensorOfItsDType) {
  for (const char* text :
       {"f32:", "f32:[1,", "f32:[[1],[2,3]]", "f32:[1,[2]]", "f32:[[1],2]",
        "f32:[null]", "f32:{}", R"(f32:["one"])", "u8:[256]", "i32:[1.5]",
        "i64:9223372036854775808", "u8:[[[[[[[[[1]]]]]]]]]"}) {
    EXPECT_FALSE(ParseLiteral(text).ok()) << text;
  }
  const std::string deep = std::string(50000, '[') + std::string(50000, ']');
  EXPECT_FALSE(ParseLiteral("u8:" + deep).ok());
}

}  // namespace
}  // namespace sj
