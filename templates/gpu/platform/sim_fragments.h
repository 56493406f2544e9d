// Fragments for the simulator. See gpu/tensor_cores.h.
//
// Each lane has the sums of half a row, and a copy of the factors that those
// need.

#ifndef SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_FRAGMENTS_H_
#define SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_FRAGMENTS_H_

#include "templates/gpu/platform/fragments.h"
#include "templates/gpu/platform/sim.h"

namespace sj::kernel {
namespace platform {

constexpr int kLaneSums = kFragmentSide / 2;
static_assert(SJ_WARP_SIZE * kLaneSums == kFragmentSide * kFragmentSide);

SJ_UNSEEN int RowOfLane() { return simulator->thread_index % SJ_WARP_SIZE / 2; }
SJ_UNSEEN int ColumnOfLane() { return simulator->thread_index % 2 * kLaneSums; }

// Checks a call against the rules. The lanes answer for half a line each.
template <typename T>
SJ_UNSEEN void TouchSquare(const T* square, int pitch, Access access) {
  const auto address = reinterpret_cast<uint64_t>(square);
  simulator->CheckUniform(static_cast<uint32_t>(address) ^ pitch << 20);
  simulator->CheckAlignment(square, kFragmentAlignment);
  simulator->CheckAlignment(square + pitch, kPackBytes);
  simulator->Touch(square + RowOfLane() * pitch + ColumnOfLane(),
                   kLaneSums * sizeof(T), access);
}

}  // namespace platform

template <typename T, Factor kFactor>
class Fragment {
 public:
  SJ_UNSEEN void Load(const T* square, int pitch) {
    platform::TouchSquare(square, pitch, Access::kLoad);
    const int first =
        kIsLeft ? platform::RowOfLane() : platform::ColumnOfLane();
    const bool is_across = kFactor == Factor::kRightByRows;
    for (int i = 0; i < kLines; ++i) {
      for (int k = 0; k < kFragmentSide; ++k) {
        lines_[i][k] = Widen(square[is_across ? k * pitch + first + i
                                              : (first + i) * pitch + k]);
      }
    }
  }

 private:
  friend class SumFragment;

  static constexpr bool kIsLeft = kFactor == Factor::kLeftByRows;
  static constexpr int kLines = kIsLeft ? 1 : platform::kLaneSums;

  float lines_[kLines][kFragmentSide];
};

class SumFragment {
 public:
  SJ_UNSEEN void Load(const float* square, int pitch) {
    platform::TouchSquare(square, pitch, Access::kLoad);
    square += platform::RowOfLane() * pitch + platform::ColumnOfLane();
    for (float& sum : sums_) sum = *square++;
  }

  SJ_UNSEEN void Store(float* square, int pitch) const {
    platform::TouchSquare(square, pitch, Access::kStore);
    square += platform::RowOfLane() * pitch + platform::ColumnOfLane();
    for (const float sum : sums_) *square++ = sum;
  }

  template <typename T, Factor kRight>
  SJ_UNSEEN void AddProduct(const Fragment<T, Factor::kLeftByRows>& left,
                            const Fragment<T, kRight>& right) {
    platform::simulator->CheckUniform(0);
    for (int i = 0; i < platform::kLaneSums; ++i) {
      float sum = 0;
      for (int k = 0; k < kFragmentSide; ++k)
        sum += left.lines_[0][k] * right.lines_[i][k];
      sums_[i] += sum;
    }
  }

  SJ_UNSEEN void Scale(const SumFragment& factors) {
    for (int i = 0; i < platform::kLaneSums; ++i) sums_[i] *= factors.sums_[i];
  }

 private:
  float sums_[platform::kLaneSums] = {};
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_FRAGMENTS_H_
