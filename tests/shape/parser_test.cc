#include "shape/parser.h"

#include <array>
#include <string>

#include "shape/condition.h"
#include "tests/shape/expressions.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

absl::StatusOr<TensorType> ParseAlone(const std::string& text) {
  SymbolTable symbols;
  return ParseTensorType(text, symbols);
}

TEST(Parser, CanonicalTextRoundTrips) {
  for (const char* text :
       {"f32[]", "bool[0,1]", "i64[-1,-1]", "bf16[batch,seq<=4096,768]",
        "u8[n%16>=32<=64]", "i8[n,2*n+1,n*n,ceildiv(n,8),floordiv(n+1,2)]",
        "f16[a,b,max(a,b),broadcast(a,b),-a+b]", "u8[9223372036854775807]",
        "u8[scale(n,1.5),scale(n+1,0.3333333333333333),scale(n,1e-07)]"}) {
    EXPECT_EQ(Must(ParseAlone(text)).ToString(), text);
  }
  EXPECT_EQ(Must(ParseAlone(" f32 [ n , ( n + 1 ) * 2 ] ")).ToString(),
            "f32[n,2*n+2]");
}

TEST(Parser, ReadsWhatAnyDimPrints) {
  Expressions expressions(5);
  SymbolTable symbols;
  for (const Dim& symbol : expressions.symbols()) {
    symbols[symbol.symbol()->name] = symbol;
  }
  for (int i = 0; i < 500; ++i) {
    const auto [dim, evaluate] = expressions.Make(3);
    if (Le(0, dim).truth() == Truth::kFalse) continue;
    const std::string text = TensorType{DType::kU8, {dim}}.ToString();
    const Dim parsed = Must(ParseTensorType(text, symbols)).shape.front();
    for (int j = 0; j < 4; ++j) {
      const Bindings bindings = expressions.Bind();
      ASSERT_EQ(parsed.Bind(bindings).constant(), evaluate(bindings)) << text;
    }
  }
}

TEST(Parser, SharesNamesButNotMinusOnes) {
  SymbolTable symbols;
  const Shape a = Must(ParseTensorType("f32[n<=8,-1]", symbols)).shape;
  const Shape b = Must(ParseTensorType("f32[n,-1]", symbols)).shape;
  EXPECT_EQ(Eq(a[0], b[0]).truth(), Truth::kTrue);
  EXPECT_EQ(Eq(a[1], b[1]).truth(), Truth::kUnknown);
  SJ_EXPECT_ERROR(ParseTensorType("f32[m,n<=4]", symbols), kShapeError,
                  "n<=4 says more than the earlier n<=8");
  EXPECT_FALSE(symbols.contains("m"));
}

TEST(Parser, SaysWhatIsWrong) {
  struct Case {
    std::string text;
    absl::StatusCode kind;
    std::string message;
  };
  for (const auto& [text, kind, message] : std::initializer_list<Case>{
           {"", kValueError, "expected a dtype"},
           {"f33[1]", kTypeError, "unknown dtype 'f33'"},
           {"f32", kValueError, "expected '[' at the end"},
           {"f32[1", kValueError, "expected ',' or ']' at the end"},
           {"f32[1,]", kValueError, "at character 7"},
           {"f32[1]x", kValueError, "nothing after ']'"},
           {"f32[(n]", kValueError, "expected ')'"},
           {"f32[-2]", kShapeError, "-2 is negative"},
           {"f32[n%0]", kShapeError, "no size meets"},
           {"f32[n>=5<=7%4]", kShapeError, "no size meets"},
           {"f32[n>=9223372036854775807%2]", kShapeError, "no size meets"},
           {"f32[sin(n)]", kValueError, "unknown function 'sin'"},
           {"f32[floordiv(n,0)]", kValueError, "a positive constant"},
           {"f32[ceildiv(n,m)]", kValueError, "a positive constant"},
           {"f32[scale(n)]", kValueError, "expected ','"},
           {"f32[scale(n,m)]", kValueError, "a positive, finite number"},
           {"f32[scale(n,-1.5)]", kValueError, "a positive, finite number"},
           {"f32[scale(n,inf)]", kValueError, "a positive, finite number"},
           {"f32[scale(n,1e999)]", kValueError, "a positive, finite number"},
           {"f32[scale(2,1e300)]", kShapeError, "overflows"},
           {"f32[1,1,1,1,1,1,1,1,1]", kShapeError, "more than 8 dims"},
           {"u8[9223372036854775808]", kShapeError, "overflows"},
           {"u8[4294967296*4294967296]", kShapeError, "overflows"},
           {"f32[0,4611686018427387904]", kShapeError, "overflows"},
           {"f32[(a+b)*(c+d)*(e+f)*(g+h)*(i+j)]", kValueError, "too complex"},
           {"f32[" + std::string(500, '('), kValueError, "too complex"},
           {std::string(1025, ' '), kValueError, "longer than 1024"}}) {
    SJ_EXPECT_ERROR(ParseAlone(text), kind, message) << text;
  }
}

TEST(Parser, WhatItAcceptsOfRandomTextPrintsAsAValidType) {
  constexpr std::array kTokens = {
      "n",  "m",  "0", "1",    "-1",        "7",        "9223372036854775807",
      "+",  "-",  "*", ",",    "(",         ")",        ",2)",
      "<=", ">=", "%", "max(", "floordiv(", "ceildiv(", "broadcast("};
  Random random(6);
  int accepted = 0;
  for (int i = 0; i < 10000; ++i) {
    std::string text = "u8[";
    for (int64_t j = random.Between(1, 6); j > 0; --j) {
      text += random.Pick(kTokens);
    }
    const absl::StatusOr<TensorType> type = ParseAlone(text + "]");
    if (!type.ok()) continue;
    ++accepted;
    SJ_EXPECT_OK(ParseAlone(type->ToString())) << text;
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace sj
