#include "base/dtype.h"

#include <array>
#include <string>

#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(DType, PromotesAsTorchDoes) {
  constexpr std::array kTable = {
      "bool u8 i8 i16 i32 i64 f16 bf16 f32 f64",
      "u8 u8 i16 i16 i32 i64 f16 bf16 f32 f64",
      "i8 i16 i8 i16 i32 i64 f16 bf16 f32 f64",
      "i16 i16 i16 i16 i32 i64 f16 bf16 f32 f64",
      "i32 i32 i32 i32 i32 i64 f16 bf16 f32 f64",
      "i64 i64 i64 i64 i64 i64 f16 bf16 f32 f64",
      "f16 f16 f16 f16 f16 f16 f16 f32 f32 f64",
      "bf16 bf16 bf16 bf16 bf16 bf16 f32 bf16 f32 f64",
      "f32 f32 f32 f32 f32 f32 f32 f32 f32 f64",
      "f64 f64 f64 f64 f64 f64 f64 f64 f64 f64"};
  static_assert(kTable.size() == kDTypes.size());
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    std::string row;
    for (const DType other : kDTypes) {
      absl::StrAppend(&row, row.empty() ? "" : " ",
                      NameOf(Promote(kDTypes[i], other)));
    }
    EXPECT_EQ(row, kTable[i]);
  }
}

TEST(DType, NamesRoundTrip) {
  for (const DType dtype : kDTypes) {
    EXPECT_EQ(Must(ParseDType(NameOf(dtype))), dtype);
  }
  SJ_EXPECT_ERROR(ParseDType("float\n"), kTypeError,
                  "'float\\n'; the dtypes are bool u8 i8");
}

}  // namespace
}  // namespace sj
