// The inner loop of matrix products: a tile of sums that stays in registers.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_REGISTER_TILE_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_REGISTER_TILE_H_

#include "templates/common/multiply_add.h"
#include "templates/cpu/isa/isa.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/memory.h"

namespace sj::kernel {

// Sums take three quarters of the registers, and factors the rest.
constexpr int kTileVectors = 2;
constexpr int kTileRows = kVectorRegisters * 3 / 4 / kTileVectors;
template <typename T>
constexpr int kTileColumns = kTileVectors * kVectorLanes<T>;

template <typename T, int kColumns, typename Rows>
class TileOfRows;

// A pitch is the distance between rows, in elements. Nothing needs to be
// aligned. A row is one long vector, and there is no loop over the rows, since
// that leaves the optimiser the least to do.
template <typename T, int kColumns, int... kRow>
class TileOfRows<T, kColumns, Indices<kRow...>> {
 public:
  using Row = Lanes<T, kColumns>;

  TileOfRows() = default;
  SJ_INLINE TileOfRows(const T* from, int64_t pitch)
      : sums_{LoadLanes<T, kColumns>(from + kRow * pitch)...} {}

  SJ_INLINE void Add(const T* from, int64_t pitch) {
    ((sums_[kRow] += LoadLanes<T, kColumns>(from + kRow * pitch)), ...);
  }

  // Adds the product of a column and a row.
  SJ_INLINE void AddStep(const T* left, int64_t left_pitch, const Row& right) {
    // Subtracting +0 only broadcasts.
    ((sums_[kRow] =
          MultiplyAdd(left[kRow * left_pitch] - Row{}, right, sums_[kRow])),
     ...);
  }

  template <typename Right>
  SJ_INLINE void AddStep(const T* left, int64_t left_pitch,
                         const Right* right) {
    AddStep(left, left_pitch, LoadLanes<T, kColumns>(right));
  }

  // Adds the product of two columns and two rows, which are interleaved.
  template <typename Dot, typename Pairs>
  SJ_INLINE void AddPairs(const BFloat16* left, int64_t left_pitch,
                          const Pairs& right) {
    ((sums_[kRow] = Dot::Step(PairAt(left + kRow * left_pitch) + Pairs{}, right,
                              sums_[kRow])),
     ...);
  }

  // Adds left @ right, one step of the depth after another. Element (i, k) of
  // `left` is at i * left_pitch + k * left_step.
  SJ_INLINE void AddProduct(const T* left, int64_t left_pitch,
                            int64_t left_step, const T* right,
                            int64_t right_pitch, int64_t depth) {
#pragma unroll 2
    for (int64_t k = 0; k < depth; ++k) {
      AddStep(left + k * left_step, left_pitch, right + k * right_pitch);
    }
  }

  SJ_INLINE void Store(T* to, int64_t pitch) const {
    (StoreLanes(to + kRow * pitch, sums_[kRow]), ...);
  }

 private:
  static SJ_INLINE uint32_t PairAt(const BFloat16* first) {
    uint32_t pair;
    __builtin_memcpy(&pair, first, sizeof(pair));
    return pair;
  }

  Row sums_[sizeof...(kRow)] = {};
};

// kRows by kVectors vectors of sums.
template <typename T, int kRows = kTileRows, int kVectors = kTileVectors>
using RegisterTile =
    TileOfRows<T, kVectors * kVectorLanes<T>, IndicesBelow<kRows>>;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_REGISTER_TILE_H_
