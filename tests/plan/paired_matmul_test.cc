// The product of bf16 matrices as it is done where the processor has a dot
// product of pairs. Elsewhere, the portable form of that instruction stands in.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "jit/kernel_spec.h"
#include "ops/engines/product/weight_format.h"
#include "templates/common/matmul_args.h"
#include "tests/plan/fixture.h"
#include "tests/support/random.h"

namespace sj {
namespace {

class PairedMatmul : public RuntimeTest {
 protected:
  struct Sizes {
    int64_t terms;
    int64_t rows;
    int64_t depth;
    int64_t columns;
  };

  // In the order of Spec.
  enum Entry : uint8_t { kBlocked, kThin };

  // The numbers must be exact in bf16.
  Floats Multiply(const Floats& left, const Floats& right, Sizes n,
                  bool prepacked, Entry product = kBlocked) {
    constexpr int64_t kBlockColumns = kernel::kMatmulMaxBlockColumns;
    const int64_t length = n.terms * n.depth;
    std::vector<uint16_t> a = UpperHalves(left);
    std::vector<uint16_t> b = UpperHalves(right);
    Floats output(n.rows * n.columns);
    // What the kernels have not written there must not count.
    const kernel::ThinBuffer<int64_t> thin = {kernel::kThinSums, length};
    Floats buffer((n.rows + length) * kBlockColumns + thin.End(0), kTwoNans);
    Floats packed(length * kBlockColumns, kTwoNans);
    const Ids sizes = {length, n.columns};
    WeightFormatNamed("bf16_pairs")
        .pack({.data = reinterpret_cast<std::byte*>(b.data()),
               .sizes = sizes.data(),
               .rank = 2},
              0, kernel::CeilDiv<int64_t>(n.columns, 16),
              reinterpret_cast<std::byte*>(packed.data()));
    kernel::MatmulClaim claim = {};
    kernel::MatmulArgs args = {.batch_sizes = {1},
                               .batches = 1,
                               .rows = n.rows,
                               .columns = n.columns,
                               .depth = n.depth,
                               .length = length,
                               .alpha = std::bit_cast<uint32_t>(1.0F),
                               .block_rows = n.rows,
                               .block_columns = kBlockColumns,
                               .parts = 1,
                               .block_items = 1,
                               .packed = prepacked,
                               .buffers = buffer.data(),
                               .claims = &claim};
    const std::vector<kernel::Matrices> tensors = {
        {a.data(), n.rows * n.depth, n.depth, 1},
        {prepacked ? static_cast<void*>(packed.data()) : b.data(),
         n.depth * n.columns, n.columns, 1},
        {output.data(), 0, n.columns, 1},
        {a.data()}};
    for (const kernel::Matrices& tensor : tensors) args.tensors.Add(tensor);
    Must(device_.default_stream().Launch(
        (prepacked ? packed_ : plain_)->kernels()[product], {},
        {reinterpret_cast<const std::byte*>(&args), sizeof(args)}));
    return output;
  }

 private:
  static constexpr auto kTwoNans = std::bit_cast<float>(0xffffffffU);

  static std::vector<uint16_t> UpperHalves(const Floats& numbers) {
    std::vector<uint16_t> halves;
    halves.reserve(numbers.size());
    for (const float x : numbers) {
      halves.push_back(std::bit_cast<uint32_t>(x) >> 16);
    }
    return halves;
  }

  static KernelSpec Spec(const char* format) {
    return KernelSpec("cpu/product/matmul.h", {"BlockedPairs", "ThinPairs"})
        .Define(R"(
          template <typename C>
          constexpr auto BlockedPairs = Matmul<C, BFloat16>;
          template <typename C>
          constexpr auto ThinPairs = MatmulThin<C>;)")
        .SetType("Left", DType::kBF16)
        .SetType("Right", DType::kBF16)
        .SetType("Product", DType::kBF16)
        .SetType("Output", DType::kF32)
        .SetClass("Epilogue", "ScaleAndAdd<BFloat16>")
        .SetClass("Format", format)
        .SetBool("kCostlyEpilogue", false);
  }

  std::shared_ptr<const Module> plain_ =
      Must(runtime_.jit().Load(Spec("void"), device_, "a test"));
  std::shared_ptr<const Module> packed_ =
      Must(runtime_.jit().Load(Spec("BFloat16PairBlock"), device_, "a test"));
};

TEST_F(PairedMatmul, SumsOddAndEvenLengths) {
  Random random(1);
  const auto draw = [&](int64_t count) {
    Floats numbers(count);
    for (float& x : numbers) x = static_cast<float>(random.Between(-9, 9));
    return numbers;
  };
  std::vector<Sizes> all = {{3, 7, 5, 33},
                            {1, 9, 1031, 70},
                            {3, 2, 343, 16},
                            {5, 7, 206, 20},
                            {1, 5, 1043, 37}};
  for (int64_t n = 1; n <= 18; ++n) all.push_back({1, n, 19 - n, 2 * n + 1});
  for (const Sizes n : all) {
    const Floats left = draw(n.terms * n.rows * n.depth);
    const Floats right = draw(n.terms * n.depth * n.columns);
    Floats sums(n.rows * n.columns);
    for (int64_t i = 0; i < n.rows * n.columns; ++i) {
      for (int64_t p = 0; p < n.terms * n.depth; ++p) {
        const int64_t row = p / n.depth * n.rows + i / n.columns;
        sums[i] += left[row * n.depth + p % n.depth] *
                   right[p * n.columns + i % n.columns];
      }
    }
    for (const bool prepacked : {false, true}) {
      EXPECT_EQ(Multiply(left, right, n, prepacked), sums)
          << n.terms << " " << n.rows << " " << n.depth << " " << n.columns;
    }
    if (n.terms == 1 && n.rows <= kernel::kThinRows &&
        n.depth >= kernel::kThinLeastDepth) {
      EXPECT_EQ(Multiply(left, right, n, /*prepacked=*/true, kThin), sums)
          << n.rows << " " << n.depth << " " << n.columns;
    }
  }
}

TEST_F(PairedMatmul, KeepsSubnormalFactorsAndSums) {
  for (const bool prepacked : {false, true}) {
    EXPECT_EQ(Multiply({0x1p-130F}, {0x1p100F}, {1, 1, 1, 1}, prepacked),
              Floats{0x1p-30F});
    EXPECT_EQ(Multiply({0x1p100F}, {0x1p-130F}, {1, 1, 1, 1}, prepacked),
              Floats{0x1p-30F});
    EXPECT_EQ(
        Multiply({1, 2, 3, 4, 0x1p-126F}, {0.25}, {1, 5, 1, 1}, prepacked),
        (Floats{0.25, 0.5, 0.75, 1, 0x1p-128F}));
    // Normal products that cancel in all but their last place.
    EXPECT_EQ(Multiply({0x1.02p-57F, -0x1.04p-57F}, {0x1.02p-56F, 0x1p-56F},
                       {1, 1, 2, 1}, prepacked),
              Floats{0x1p-127F});
  }
}

}  // namespace
}  // namespace sj
