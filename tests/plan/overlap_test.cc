#include "plan/overlap.h"

#include <array>
#include <set>
#include <vector>

#include "tests/support/matchers.h"
#include "tests/support/random.h"

namespace sj {
namespace {

// A small random view, with the address of each of its bytes in order.
struct Footprint {
  Footprint(Random& random, std::byte* middle) {
    view = {.sizes = sizes.data(),
            .strides = random.OneIn(4) ? nullptr : strides.data(),
            .rank = static_cast<int32_t>(random.Between(0, 3)),
            .dtype = random.OneIn(4) ? DType::kU8 : DType::kI16};
    const int size = SizeOf(view.dtype);
    view.data = middle + random.Between(-3, 3) * size;
    for (int d = 0; d < view.rank; ++d) {
      sizes[d] = random.OneIn(30) ? 0 : random.Between(1, 3);
      strides[d] = random.Between(-6, 6);
    }
    for (int i = 0; i < size; ++i) bytes.push_back(view.data + i);
    const DimArray steps = view.Strides();
    for (int d = view.rank - 1; d >= 0; --d) {
      const std::vector<std::byte*> inner = std::exchange(bytes, {});
      for (int64_t i = 0; i < sizes[d]; ++i) {
        for (std::byte* byte : inner) {
          bytes.push_back(byte + i * steps[d] * size);
        }
      }
    }
    Must(Normalize(view));
  }

  DimArray sizes{};
  DimArray strides{};
  TensorView view{};
  std::vector<std::byte*> bytes;
};

TEST(Overlap, NeverMissesWhatEnumerationFinds) {
  Random random(10);
  alignas(8) std::array<std::byte, 256> memory{};
  for (int i = 0; i < 20000; ++i) {
    const Footprint a(random, &memory[128]);
    const Footprint b(random, &memory[128]);
    const std::set<std::byte*> in_a(a.bytes.begin(), a.bytes.end());
    const bool shared = std::ranges::any_of(
        b.bytes, [&](std::byte* byte) { return in_a.contains(byte); });
    ASSERT_TRUE(!shared || MayOverlap(a.view, b.view)) << i;
    ASSERT_TRUE(in_a.size() == a.bytes.size() || MayOverlapItself(a.view)) << i;
    ASSERT_TRUE(a.bytes == b.bytes || !AreSameElements(a.view, b.view)) << i;
  }
}

TEST(Overlap, TellsCommonDisjointViewsApart) {
  std::array<std::byte, 64> memory{};
  constexpr std::array<int64_t, 2> kShape = {4, 4};
  const auto view = [&](int offset, const std::array<int64_t, 2>& strides) {
    return TensorView{&memory[offset], kShape.data(), strides.data(), 16, 2,
                      DType::kU8};
  };
  EXPECT_FALSE(MayOverlap(view(0, {8, 2}), view(1, {8, 2})));  // Even and odd.
  EXPECT_FALSE(MayOverlap(view(0, {8, 1}), view(4, {8, 1})));  // Two halves.
  EXPECT_FALSE(MayOverlap(view(0, {1, 4}), view(16, {1, 4})));
  EXPECT_FALSE(MayOverlapItself(view(3, {-1, 4})));
  EXPECT_TRUE(AreSameElements(view(0, {1, 4}), view(0, {1, 4})));
}

}  // namespace
}  // namespace sj
