#include "base/digest.h"

#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(Digest, DependsOnWhereFieldsEnd) {
  EXPECT_EQ(Digest::Of({"ab", "c"}), Digest::Of({"ab", "c"}));
  EXPECT_NE(Digest::Of({"ab", "c"}), Digest::Of({"a", "bc"}));
  EXPECT_NE(Digest::Of({"abc"}), Digest::Of({"abc", ""}));
}

TEST(Digest, HexIsFitForAFileName) {
  EXPECT_THAT(Digest::Of({"x"}).ToHex(), testing::MatchesRegex("[0-9a-f]{64}"));
}

}  // namespace
}  // namespace sj
