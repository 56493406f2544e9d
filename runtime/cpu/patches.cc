// What templates/cpu/patch.h declares.

#include <algorithm>
#include <cstddef>

#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/patch.h"

namespace sj::kernel {
namespace {

// As much of a patch, from its first position on, as is a matrix in a tensor.
struct PatchCorner {
  PatchPlace place;
  Extents size;
};

PatchCorner CornerOf(const Walk& walk, const Patch& patch) {
  PatchCorner corner = {.place = {}, .size = {.rows = 1, .columns = 0}};
  int64_t position = patch.position;
  // From a row to the next, in steps of this loop; 0 if no later loop has it.
  int64_t step = patch.rows > 1 ? patch.pitch : 0;
  for (int loop = 0; loop < walk.rank; ++loop) {
    const int64_t size = walk.sizes[loop];
    const int64_t coordinate = position < size ? position : position % size;
    position = position < size ? 0 : position / size;
    corner.place.offset += coordinate * walk.strides[loop];
    int64_t room = size - coordinate;
    if (loop == 0) corner.size.columns = std::min(patch.columns, room);
    room -= loop == 0 ? corner.size.columns : 1;
    if (step >= size) {
      step = step % size == 0 ? step / size : 0;
    } else if (step > 0) {
      corner.place.pitch = step * walk.strides[loop];
      corner.size.rows =
          (patch.rows - 1) * step <= room ? patch.rows : room / step + 1;
      step = 0;
    }
  }
  return corner;
}

// A matrix in one of the two sides of a PatchCopy.
struct PatchSide {
  PatchPlace place;
  int64_t stride;
};

void CopyCorner(const PatchCopy& copy, PatchSide tensor, PatchSide buffer,
                Extents size) {
  const PatchSide& to = copy.to_tensor ? tensor : buffer;
  const PatchSide& from = copy.to_tensor ? buffer : tensor;
  const int bytes = copy.element_bytes;
  sj_copy_matrix(
      {{static_cast<std::byte*>(copy.to) + to.place.offset * bytes,
        to.place.pitch, to.stride},
       {static_cast<const std::byte*>(copy.from) + from.place.offset * bytes,
        from.place.pitch, from.stride},
       size,
       bytes});
}

// One long row may be several matrices of the tensor's short ones.
void CopyFlatPatch(const Walk& walk, const Patch& patch,
                   const PatchCopy& copy) {
  const int64_t width = walk.sizes[0];
  for (int64_t done = 0; done < patch.columns;) {
    Patch rest = Patch::Flat(patch.position + done, patch.columns - done);
    if (rest.columns > width && rest.position % width == 0) {
      rest = {rest.position, rest.columns / width, width, width};
    }
    const auto [place, size] = CornerOf(walk, rest);
    CopyCorner(copy, {place, walk.strides[0]}, {{done, width}, 1}, size);
    done += size.rows * size.columns;
  }
}

}  // namespace

bool sj_find_patch(const Walk& walk, const Patch& patch, PatchPlace& place) {
  if (patch.columns > walk.sizes[0]) return false;
  const PatchCorner corner = CornerOf(walk, patch);
  place = corner.place;
  return corner.size.rows == patch.rows && corner.size.columns == patch.columns;
}

bool sj_patch_repeats(const Walk& walk, const Patch& earlier,
                      const Patch& patch) {
  if (patch.position < earlier.position || patch.rows > earlier.rows ||
      patch.columns > earlier.columns ||
      (patch.rows > 1 && patch.pitch != earlier.pitch)) {
    return false;
  }
  int64_t period = 1;
  for (int loop = 0; loop < walk.rank; period *= walk.sizes[loop++]) {
    if (walk.strides[loop] != 0) continue;
    const int64_t whole_loop = period * walk.sizes[loop];
    return (period == 1 || (patch.position - earlier.position) % period == 0) &&
           (loop + 1 == walk.rank ||
            (patch.end() - 1) / whole_loop == earlier.position / whole_loop);
  }
  return false;
}

void sj_copy_patch(const Walk& walk, const Patch& patch,
                   const PatchCopy& copy) {
  if (const Patch joined = patch.Joined(copy.buffer_pitch); joined.rows == 1) {
    return CopyFlatPatch(walk, joined, copy);
  }
  for (int64_t row = 0, column = 0; column < patch.columns;) {
    const auto [place, size] =
        CornerOf(walk, {patch.position + row * patch.pitch + column,
                        patch.rows - row, patch.columns - column, patch.pitch});
    CopyCorner(copy, {place, walk.strides[0]},
               {{row * copy.buffer_pitch + column, copy.buffer_pitch}, 1},
               size);
    row += size.rows;
    if (row < patch.rows) continue;
    row = 0;
    column += size.columns;
  }
}

}  // namespace sj::kernel
