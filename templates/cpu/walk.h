// Reads and writes any tensor as contiguous blocks of positions. A block may
// span many rows, so a loop over it is as fast for short rows as for long ones.

#ifndef SHAPEJIT_TEMPLATES_CPU_WALK_H_
#define SHAPEJIT_TEMPLATES_CPU_WALK_H_

#include "templates/common/row_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"
#include "templates/cpu/transpose.h"

namespace sj::kernel {

SJ_INLINE bool IsContiguous(const Walk& walk) {
  return walk.rank == 1 && walk.strides[0] == 1;
}

struct WalkPlace {
  int64_t offset;
  int64_t column;  // In loop 0.
  int64_t row;     // In loop 1.
};

SJ_OUTLINE inline WalkPlace PlaceOf(const Walk& walk, int64_t position) {
  WalkPlace place = {};
  for (int loop = 0; loop < walk.rank; ++loop) {
    const int64_t coordinate = position % walk.sizes[loop];
    position /= walk.sizes[loop];
    place.offset += coordinate * walk.strides[loop];
    if (loop == 0) place.column = coordinate;
    if (loop == 1) place.row = coordinate;
  }
  return place;
}

// Covers `count` positions from `position` on with matrices of loops 1 and 0,
// in calls visit(one in the tensor, the same in the block, rows, columns).
template <typename Tensor, typename Block, typename Visit>
SJ_INLINE void ForEachMatrix(Tensor* data, const Walk& walk, int64_t position,
                             Block* block, int64_t count, Visit visit) {
  const int64_t width = walk.sizes[0];
  for (int64_t done = 0; done < count;) {
    const auto [offset, column, row] = PlaceOf(walk, position + done);
    const int64_t columns = Min(width - column, count - done);
    const int64_t rows =
        columns < width ? 1 : Min(walk.sizes[1] - row, (count - done) / width);
    visit(Strided<Tensor>{data + offset, walk.strides[1], walk.strides[0]},
          Strided<Block>{block + done, width, 1}, rows, columns);
    done += rows * columns;
  }
}

template <typename T>
class WalkReader {
 public:
  // `count` is at most kRowBlock. The block lasts until the next call.
  SJ_INLINE const T* Read(const RowInput& input, int64_t position,
                          int64_t count) {
    const T* const data = Elements<T>(input.source);
    if (IsContiguous(input.walk)) return data + position;
    return Holds(position, count) ? buffer_
                                  : Fetch(data, input.walk, position, count);
  }

 private:
  // A broadcast tensor, such as a bias, is mostly the same in block after
  // block.
  SJ_INLINE bool Holds(int64_t position, int64_t count) const {
    return count <= held_.size() && position >= held_.begin &&
           position + count <= repeats_until_ &&
           (position - held_.begin) % period_ == 0;
  }

  SJ_OUTLINE const T* Fetch(const T* data, const Walk& walk, int64_t position,
                            int64_t count) {
    const auto [offset, column, row] = PlaceOf(walk, position);
    const int64_t width = walk.sizes[0];
    if (walk.strides[0] == 1 && column + count <= width) return data + offset;

    ForEachMatrix(data, walk, position, buffer_, count,
                  [](auto tensor, auto block, int64_t rows, int64_t columns) {
                    CopyMatrix(block, tensor, rows, columns);
                  });
    held_ = {position, position + count};
    repeats_until_ = 0;
    if (walk.strides[0] == 0) {
      period_ = 1;
      repeats_until_ = position - column + width;
    } else if (walk.strides[1] == 0) {
      period_ = width;
      repeats_until_ = position - column + (walk.sizes[1] - row) * width;
    }
    return buffer_;
  }

  Interval held_ = {};
  int64_t period_ = 1;
  int64_t repeats_until_ = 0;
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
  // Calls visit with a pointer to each input's block.
  template <typename Visit>
  SJ_INLINE auto Read(const RowInput* inputs, int64_t position, int64_t count,
                      Visit visit) {
    return visit(NumberedWalkReader<kIndex, Types>::Read(inputs[kIndex],
                                                         position, count)...);
  }
};

template <typename T>
SJ_OUTLINE void WriteWalk(T* data, const Walk& walk, int64_t position,
                          const T* block, int64_t count) {
  ForEachMatrix(data, walk, position, block, count, CopyMatrix<T>);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_WALK_H_
