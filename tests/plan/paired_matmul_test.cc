// The product of bf16 matrices as it is done where the processor has a dot
// product of pairs. Elsewhere, the portable form of that instruction stands in.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "jit/kernel_spec.h"
#include "ops/engines/product/weight_format.h"
#include "templates/cpu/product/job.h"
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

  // The numbers must be exact in bf16, and the length at most a stretch's.
  Floats Multiply(const Floats& left, const Floats& right, Sizes n,
                  bool prepacked) {
    constexpr int64_t kBlockColumns = kernel::kMatmulMaxBlockColumns;
    const int64_t length = n.terms * n.depth;
    std::vector<uint16_t> a = UpperHalves(left);
    std::vector<uint16_t> b = UpperHalves(right);
    // What the kernel has not written there must not count.
    Floats sums(n.rows * kBlockColumns, kTwoNans);
    Floats panels(length * kBlockColumns, kTwoNans);
    const WeightFormat& format = WeightFormatNamed("bf16_pairs");
    if (prepacked) {
      const Ids sizes = {length, n.columns};
      format.pack({.data = reinterpret_cast<std::byte*>(b.data()),
                   .sizes = sizes.data(),
                   .rank = 2},
                  0, kernel::CeilDiv<int64_t>(n.columns, format.block_columns),
                  reinterpret_cast<std::byte*>(panels.data()));
    }
    kernel::MatmulArgs args = {
        .depth = n.depth, .block_columns = kBlockColumns, .packed = prepacked};
    args.tensors.Add({nullptr, n.rows * n.depth, n.depth, 1});
    args.tensors.Add({nullptr, n.depth * n.columns, n.columns, 1});
    kernel::MatrixMatrixJob job = {
        {.args = &args,
         .left = a.data(),
         .right = prepacked ? static_cast<void*>(panels.data()) : b.data(),
         .panel_bytes = format.PanelBytes(length),
         .items = 1,
         .rows = n.rows,
         .columns = n.columns,
         .length = length,
         .sums = sums.data()}};
    job.first_run = n.depth;
    job.panels = prepacked ? nullptr : panels.data();
    Must(device_.default_stream().Launch(
        module_->kernels()[prepacked], {},
        {reinterpret_cast<const std::byte*>(&job), sizeof(job)}));

    Floats output;
    for (int64_t i = 0; i < n.rows * n.columns; ++i) {
      output.push_back(sums[i / n.columns * kBlockColumns + i % n.columns]);
    }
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

  static KernelSpec Spec() {
    return KernelSpec("cpu/product/matrix_matrix.h", {"Pairs", "PackedPairs"})
        .Define(R"(
          template <typename C>
          constexpr auto Pairs = MatrixMatrix<C, BFloat16>;
          template <typename C>
          constexpr auto PackedPairs = PackedMatrixMatrix<C, BFloat16>;)")
        .SetType("Left", DType::kBF16)
        .SetType("Right", DType::kBF16)
        .SetType("Product", DType::kBF16)
        .SetClass("Format", "BFloat16PairBlock");
  }

  std::shared_ptr<const Module> module_ =
      Must(runtime_.jit().Load(Spec(), device_, "a test"));
};

TEST_F(PairedMatmul, SumsOddAndEvenLengths) {
  Random random(1);
  const auto draw = [&](int64_t count) {
    Floats numbers(count);
    for (float& x : numbers) x = static_cast<float>(random.Between(-9, 9));
    return numbers;
  };
  std::vector<Sizes> all = {{3, 7, 5, 33},
                            {1, 9, 511, 70},
                            {3, 2, 169, 16},
                            {5, 7, 102, 20},
                            {1, 5, 512, 37}};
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
