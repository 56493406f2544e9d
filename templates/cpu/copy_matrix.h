// Copies a matrix between any two layouts. The code is the same for every
// kernel, and would double the time to compile one, so the library holds it, in
// runtime/cpu/copy_matrix.cc.

#ifndef SHAPEJIT_TEMPLATES_CPU_COPY_MATRIX_H_
#define SHAPEJIT_TEMPLATES_CPU_COPY_MATRIX_H_

#include "templates/common/base.h"

namespace sj::kernel {

// Where the elements of a matrix are.
template <typename T>
struct Strided {
  T* data;
  int64_t row_stride;
  int64_t stride;

  SJ_INLINE T* At(int64_t row, int64_t column) const {
    return data + row * row_stride + column * stride;
  }
  SJ_INLINE Strided Transposed() const { return {data, stride, row_stride}; }
};

struct Extents {
  int64_t rows;
  int64_t columns;
};

struct MatrixCopy {
  Strided<void> to;
  Strided<const void> from;
  Extents size;
  int element_bytes;  // 1, 2, 4 or 8.
};

extern "C" void sj_copy_matrix(const MatrixCopy& copy);

// Transposes, short rows and repeated elements move a vector at a time. The two
// do not overlap, and nothing outside either is touched. It is fastest for a
// matrix that fits the first-level cache.
template <typename T>
SJ_INLINE void CopyMatrix(Strided<T> to, Strided<const T> from, int64_t rows,
                          int64_t columns) {
  sj_copy_matrix({{to.data, to.row_stride, to.stride},
                  {from.data, from.row_stride, from.stride},
                  {rows, columns},
                  sizeof(T)});
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_COPY_MATRIX_H_
