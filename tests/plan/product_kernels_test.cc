// Which kernels a CPU's products need.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "ops/engines/product/matmul_geometry.h"
#include "plan/blueprint.h"
#include "tests/graph/passes/pass_fixture.h"
#include "tests/support/random.h"

namespace sj {
namespace {

using testing::UnorderedElementsAre;

class ProductKernels : public PassTest {
 protected:
  // The name of each distinct one.
  std::vector<std::string> Needed(ValueId output) {
    Program whole = program_;
    Must(whole.AddOutput(output));
    const Blueprint blueprint =
        Must(Blueprint::Draw(whole, {.lowering = {.target = HostTarget()}}));
    std::set<std::string> stubs;
    std::vector<std::string> names;
    for (const auto& [spec, purpose] : blueprint.Kernels()) {
      if (stubs.insert(spec->Stub()).second) {
        names.push_back(spec->Symbols().front());
      }
    }
    return names;
  }

  ValueId Multiplied(absl::string_view left, absl::string_view right) {
    return Apply("matmul", {Input(left), Input(right)});
  }
};

TEST_F(ProductKernels, AreOnlyThoseThatTheSizesCanReach) {
  EXPECT_THAT(Needed(Multiplied("f32[1,64]", "f32[64,64]")),
              UnorderedElementsAre("sj_MatrixVector"));
  EXPECT_THAT(Needed(Multiplied("f32[9,64]", "f32[64,64]")),
              UnorderedElementsAre("sj_MatrixMatrix"));
  EXPECT_THAT(Needed(Multiplied("f32[b,3,3]", "f32[b,3,3]")),
              UnorderedElementsAre("sj_MatrixShallow"));
  EXPECT_THAT(Needed(Multiplied("f32[m,k]", "f32[k,n]")),
              UnorderedElementsAre("sj_MatrixMatrix", "sj_MatrixVector",
                                   "sj_MatrixShallow"));
}

TEST_F(ProductKernels, AreSharedByAllEpilogues) {
  ValueId x = Input("f32[n,64]");
  for (const char* op : {"relu", "neg", "exp"}) {
    x = Apply(op, {Apply("matmul", {x, Weights("f32[64,64]")})});
  }
  EXPECT_THAT(
      Needed(x),
      UnorderedElementsAre("sj_MatrixMatrix", "sj_PackedMatrixVector",
                           "sj_FinishSums", "sj_FinishSums", "sj_FinishSums"));
}

TEST(MayChoose, AllowsWhatIsChosenUnderAnyWiderBounds) {
  Random random(1);
  const auto around = [&](int64_t size) {
    return Range{random.OneIn(2) ? size : random.Between(0, size),
                 random.OneIn(2) ? size : random.Between(size, 2 * size)};
  };
  for (int i = 0; i < 20000; ++i) {
    const int64_t rows = random.Between(1, 20);
    const int64_t depth = random.Between(1, 70);
    const int64_t columns = random.Between(1, 40);
    const int64_t terms = random.Between(1, 2);
    ASSERT_TRUE(
        MayChoose(ChooseProductMethod(rows, depth, terms * depth, columns),
                  {around(rows), around(depth), around(columns), terms > 1}))
        << rows << " " << depth << " " << columns << " " << terms;
  }
}

}  // namespace
}  // namespace sj
