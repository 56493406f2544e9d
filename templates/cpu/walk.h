// Reads and writes patches of any tensor as if their rows were contiguous.

#ifndef SHAPEJIT_TEMPLATES_CPU_WALK_H_
#define SHAPEJIT_TEMPLATES_CPU_WALK_H_

#include "templates/common/row_args.h"
#include "templates/cpu/fold.h"
#include "templates/cpu/patch.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// The patch where it is, or null if its rows are not Lines there.
template <typename T>
SJ_INLINE Lines<T> InPlace(T* data, const Walk& walk, const Patch& patch) {
  if (walk.strides[0] != 1) return {};
  if (patch.end() <= walk.sizes[0]) return {data + patch.position, patch.pitch};
  PatchPlace place;
  if (!sj_find_patch(walk, patch, place)) return {};
  return {data + place.offset, place.pitch};
}

template <typename T>
SJ_INLINE void ReadPatch(const RowInput& input, const Patch& patch,
                         Lines<T> to) {
  sj_copy_patch(input.walk, patch,
                {Elements<T>(input.source), to.data, /*to_tensor=*/false,
                 sizeof(T), to.pitch});
}

template <typename T>
SJ_INLINE void WritePatch(T* data, const Walk& walk, const Patch& patch,
                          Lines<T> from) {
  sj_copy_patch(walk, patch,
                {from.data, data, /*to_tensor=*/true, sizeof(T), from.pitch});
}

template <typename T>
class WalkReader {
 public:
  // `patch` has at most kRowBlock positions. The result lasts until the next
  // call.
  SJ_OUTLINE Lines<const T> Read(const RowInput& input, const Patch& patch) {
    const Lines<const T> stored =
        InPlace(Elements<T>(input.source), input.walk, patch);
    if (stored.data != nullptr) return stored;
    // A broadcast tensor, such as a bias, is mostly the same in patch after
    // patch.
    if (!sj_patch_repeats(input.walk, held_, patch)) {
      ReadPatch<T>(input, patch, {buffer_, patch.columns});
      held_ = patch;
    }
    return {buffer_, held_.columns};
  }

 private:
  Patch held_ = {};
  alignas(kLineBytes) T buffer_[kRowBlock];
};

template <int kIndex, typename T>
struct NumberedWalkReader : WalkReader<T> {};

// A WalkReader for each of a List of types.
template <typename Types, typename = IndicesBelow<Types::kSize>>
class WalkReaders;

template <typename... Types, int... kIndex>
class WalkReaders<List<Types...>, Indices<kIndex...>>
    : NumberedWalkReader<kIndex, Types>... {
 public:
  // Calls visit with the Lines of each input.
  template <typename Visit>
  SJ_INLINE void Read(const RowInput* inputs, const Patch& patch, Visit visit) {
    visit(NumberedWalkReader<kIndex, Types>::Read(inputs[kIndex], patch)...);
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_WALK_H_
