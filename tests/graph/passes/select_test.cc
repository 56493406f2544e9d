#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ops/engines/product/weight_format.h"
#include "templates/common/numeric.h"
#include "tests/graph/passes/pass_fixture.h"
#include "tests/support/random.h"

namespace sj {
namespace {

class SelectTest : public PassTest {
 protected:
  std::string Selected(absl::Span<const ValueId> outputs) {
    return CallsOf(After({Pass::kSelect}, outputs));
  }

  // The type of the constant that stands for these weights.
  std::string HeldAs(absl::string_view weights) {
    const Program after =
        After({Pass::kSelect}, {Apply("matmul", {x_, Weights(weights)})});
    return after.type(after.nodes().back().inputs[1]).ToString();
  }

  // Expects the bits that the same numbers give as an input of f32.
  template <typename T>
  void ExpectBitsOfUnpacked(DType dtype, int64_t depth, int64_t columns) {
    Random random(depth);
    Floats wide(depth * columns);
    std::vector<T> narrow;
    narrow.reserve(wide.size());
    for (float& number : wide) {
      number = static_cast<float>(random.Between(-128, 127));
      narrow.push_back(kernel::Convert<T>(number));
    }
    const auto prepare = [&](bool packs) {
      program_ = {};
      const ValueId x = Input(absl::StrCat("f32[n,", depth, "]"));
      const ValueId weights =
          packs ? Must(program_.AddConstant(
                      {dtype, {depth, columns}},
                      reinterpret_cast<const std::byte*>(narrow.data())))
                : program_.AddInput({DType::kF32, {depth, columns}});
      return Prepare(Apply("matmul", {x, weights}));
    };
    const Plan packed = prepare(true);
    const Plan plain = prepare(false);
    ASSERT_THAT(packed.schedule().steps.front().description,
                testing::HasSubstr("packed_matmul"));
    for (const int64_t rows : {1, 2, 3, 8, 9, 75}) {
      Floats x(rows * depth);
      for (float& number : x) {
        number = static_cast<float>(random.Between(-9999, 9999)) / 777;
      }
      const Floats got(rows * columns);
      const Floats expected(rows * columns);
      const TensorView input = View(x, {rows, depth});
      Must(RunPlan(packed, {input}, {View(got, {rows, columns})}));
      Must(RunPlan(plain, {input, View(wide, {depth, columns})},
                   {View(expected, {rows, columns})}));
      EXPECT_TRUE(got == expected)
          << NameOf(dtype) << " " << rows << " " << depth << " " << columns;
    }
  }

  const ValueId x_ = Input("f32[n,64]");
};

TEST_F(SelectTest, PacksAMatrixOnceForAllItsProducts) {
  const ValueId weights = Weights("f32[64,64]");
  const Program after =
      After({Pass::kSelect},
            {Apply("matmul", {Apply("matmul", {x_, weights}), weights})});
  ASSERT_EQ(CallsOf(after), "packed_matmul packed_matmul");
  EXPECT_EQ(after.nodes()[0].inputs[1], after.nodes()[1].inputs[1]);
}

TEST_F(SelectTest, PacksThroughATranspose) {
  const ValueId matrix = Apply("transpose", {Weights("f32[40,64]")});
  EXPECT_EQ(Selected({Apply("matmul", {x_, matrix})}), "packed_matmul");
}

TEST_F(SelectTest, KeepsTheSizeOfElements) {
  EXPECT_EQ(HeldAs("f32[64,40]"), "u8[3,64,64]");
  EXPECT_EQ(HeldAs("f16[64,40]"), "u8[3,64,32]");
  EXPECT_EQ(HeldAs("bf16[64,40]"), "u8[3,32,64]");
  EXPECT_EQ(HeldAs("i8[64,40]"), "u8[3,64,16]");
}

TEST_F(SelectTest, PacksTheBytesOfAnExactProductAtOneEach) {
  const ValueId product = Apply(
      "int_matmul", {Input("u8[n,64]"), Weights("i8[64,48]"), Input("u8[]")});
  const Program after = After({Pass::kSelect}, {product});
  ASSERT_EQ(CallsOf(after), "packed_int_matmul");
  EXPECT_EQ(after.type(after.nodes()[0].inputs[1]).Bytes().offset(), 64 * 48);
}

TEST_F(SelectTest, PreparesActivationsOnceForQuantizedProducts) {
  const auto product = [&] {
    return Apply("quantized_matmul",
                 {x_, Weights("u8[40,32]"), Weights("f16[40,2]")});
  };
  EXPECT_EQ(Selected({product(), product()}),
            "prepare_activations packed_quantized_matmul "
            "packed_quantized_matmul");
}

TEST_F(SelectTest, HoldsQuantizedWeightsInOneForm) {
  const ValueId codes = Weights("u8[40,32]");
  const ValueId scales = Weights("f32[40,2]");
  const ValueId product = Apply("quantized_matmul", {x_, codes, scales});
  const ValueId rows =
      Apply("quantized_gather", {codes, scales, Input("i32[n]")});
  EXPECT_EQ(Selected({product, rows}),
            "prepare_activations packed_quantized_matmul "
            "packed_quantized_gather");
  EXPECT_EQ(Selected({product, rows, codes}),
            "quantized_matmul quantized_gather");
}

TEST_F(SelectTest, LeavesWhatNoFormatSuits) {
  EXPECT_EQ(HeldAs("f32[64,3]"), "f32[64,3]");
  // The product rounds these to f32 first.
  EXPECT_EQ(HeldAs("i64[64,40]"), "i64[64,40]");
}

TEST_F(SelectTest, LeavesAMatrixThatOthersRead) {
  const ValueId weights = Weights("f32[64,64]");
  EXPECT_EQ(Selected({Apply("matmul", {x_, weights}), Apply("neg", {weights})}),
            "matmul neg");
}

TEST_F(SelectTest, ATiedTableIsPackedAndLookedUpThere) {
  const ValueId table = Weights("bf16[40,64]");
  const ValueId ids = Input("i32[n]");
  const ValueId scores = Apply("matmul", {x_, Apply("transpose", {table})});
  const ValueId rows = Apply("gather", {table, ids});
  EXPECT_EQ(Selected({scores, rows}), "packed_matmul packed_gather");
  Apply("gather", {table, ids}, {{"axis", int64_t{1}}});
  EXPECT_EQ(Selected({scores, rows}), "transpose matmul gather gather");
}

TEST_F(SelectTest, LeavesMatricesOnAGpu) {
  Must(program_.AddOutput(Apply("matmul", {x_, Weights("f32[64,64]")})));
  EXPECT_EQ(CallsOf(Must(Select(program_, Must(ParseTarget("cuda:sm_90"))))),
            "matmul");
}

TEST_F(SelectTest, KeepsTheBitsOfProductsWithNarrowWeights) {
  // Odd and even depths, and one that has several stretches for any method.
  for (const int64_t depth : {17, 46, 2087}) {
    ExpectBitsOfUnpacked<kernel::BFloat16>(DType::kBF16, depth, 35);
    ExpectBitsOfUnpacked<kernel::Half>(DType::kF16, depth, 17);
  }
  ExpectBitsOfUnpacked<int8_t>(DType::kI8, 47, 70);
}

TEST(WeightFormats, WriteEveryByteAndUnpackExactly) {
  constexpr int64_t kDepth = 131;
  constexpr int64_t kColumns = 147;
  const Ids sizes = {kDepth, kColumns};
  Random random(1);
  for (const WeightFormat& format : WeightFormats()) {
    const TensorType type = format.PackedType(kDepth, kColumns);
    for (const Ids& strides : {Ids{kColumns, 1}, Ids{1, kDepth}}) {
      using Bytes = std::vector<std::byte>;
      const auto view = [&](Bytes& bytes) {
        return TensorView{.data = bytes.data(),
                          .sizes = sizes.data(),
                          .strides = strides.data(),
                          .rank = 2};
      };
      Bytes matrix(kDepth * kColumns * SizeOf(format.dtype));
      for (std::byte& byte : matrix)
        byte = static_cast<std::byte>(random.Bits());
      const auto pack_over = [&](std::byte old) {
        Bytes packed(type.Bytes().offset(), old);
        format.pack(view(matrix), 0, 1, packed.data());
        format.pack(view(matrix), 1, type.shape[0].offset(), packed.data());
        return packed;
      };
      const Bytes packed = pack_over(std::byte{0});
      EXPECT_TRUE(packed == pack_over(std::byte{0xff})) << format.name;
      Bytes unpacked(matrix.size());
      format.unpack(packed.data(), view(unpacked));
      EXPECT_TRUE(unpacked == matrix) << format.name;
    }
  }
}

}  // namespace
}  // namespace sj
