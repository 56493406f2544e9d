// The weight format that keeps elements as they are, in panels of a few
// columns.
//
// Every format cuts a matrix of [positions, columns] into blocks of kPositions
// by kColumns, with zeros past its edges. The blocks of the same columns follow
// one another and make a panel, and so do the panels. A format's layout is the
// same for every instruction set.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FORMATS_PANELS_H_
#define SHAPEJIT_TEMPLATES_COMMON_FORMATS_PANELS_H_

#include "templates/common/numeric.h"

namespace sj::kernel {

// The sums of a panel's columns fill so many bytes: a cache line, and a whole
// number of any processor's vectors.
constexpr int kPanelBytes = 64;
// Elements narrower than a float are summed in four bytes.
template <typename T>
constexpr int kPanelColumns = kPanelBytes / Max(sizeof(T), sizeof(float));

template <typename T>
struct PanelBlock {
  using Element = T;
  static constexpr int kPositions = 1;
  static constexpr int kColumns = kPanelColumns<T>;

  // `from` is [kPositions, kColumns].
  SJ_INLINE void Encode(const T* from) {
    __builtin_memcpy(elements, from, sizeof(elements));
  }
  SJ_INLINE T Decode(int /*position*/, int column) const {
    return elements[column];
  }

  T elements[kColumns];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FORMATS_PANELS_H_
