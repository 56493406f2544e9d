// Copies parts of the factors into the form that a register tile reads. This
// deals with strides, dtypes and edges, so that the inner loop need not.
//
// The elements are of type Factor: MatmulTotal, or BFloat16 for tiles that take
// two positions in each step.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACK_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACK_H_

#include "templates/common/formats/panels.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/isa/isa.h"
#include "templates/cpu/product/job.h"

namespace sj::kernel {

// What the factors are packed as.
template <typename C>
using MatmulFactor =
    Choose<kFastDotPairs && kSame<typename C::Product, BFloat16>, BFloat16,
           MatmulTotal<C>>;

// Zeros follow the last position, up to the end of its step.
template <typename Factor>
SJ_INLINE int64_t PaddedLength(int64_t positions) {
  return kSame<Factor, BFloat16> ? positions + positions % 2 : positions;
}

// The distances between the neighbours in a rectangle, in elements.
struct Spacing {
  int64_t row;
  int64_t column;
};

// Moves a square whose columns are contiguous to one whose rows are.
template <typename Product, typename T, typename Factor>
SJ_INLINE void TransposeFour(const T* from, int64_t from_pitch, Factor* to,
                             int64_t to_pitch) {
  using Bits = Unsigned<sizeof(Factor)>;
  using Four __attribute__((vector_size(4 * sizeof(Bits)))) = Bits;
  Four in[4];
#pragma unroll
  for (int j = 0; j < 4; ++j) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      in[j][i] = BitCast<Bits>(
          Convert<Factor>(Convert<Product>(from[j * from_pitch + i])));
    }
  }
  const Four low01 = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
  const Four low23 = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const Four high01 = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
  const Four high23 = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  const Four out[4] = {__builtin_shufflevector(low01, low23, 0, 1, 4, 5),
                       __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
                       __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
                       __builtin_shufflevector(high01, high23, 2, 3, 6, 7)};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    __builtin_memcpy(to + i * to_pitch, &out[i], sizeof(Four));
  }
}

// Converts a rectangle. Where vectors do not divide a side, the last one
// overlaps the one before it.
template <typename Product, typename T, typename Factor>
SJ_OUTLINE void PackRectangle(const T* __restrict from, int64_t row_stride,
                              int64_t column_stride, int64_t rows,
                              int64_t columns, Factor* __restrict to,
                              int64_t pitch) {
  constexpr int kRun = kPanelColumns<Product>;
  if (column_stride == 1 && columns >= kRun) {
    for (int64_t j = 0; j < columns; j += kRun) {
      const int64_t side = Min(j, columns - kRun);
#pragma clang loop vectorize(disable)
      for (int64_t i = 0; i < rows; ++i) {
#pragma clang loop vectorize_width(kRun) interleave_count(1)
        for (int l = 0; l < kRun; ++l) {
          to[i * pitch + side + l] = Convert<Factor>(
              Convert<Product>(from[i * row_stride + side + l]));
        }
      }
    }
  } else if constexpr (kSame<T, Product> && sizeof(T) == sizeof(Factor)) {
    CopyMatrix<T>({reinterpret_cast<T*>(to), pitch, 1},
                  {from, row_stride, column_stride}, rows, columns);
  } else if (row_stride == 1 && rows >= 4 && columns >= 4) {
    for (int64_t j = 0; j < columns; j += 4) {
      const int64_t side = Min(j, columns - 4);
#pragma clang loop vectorize(disable)
      for (int64_t i = 0; i < rows; i += 4) {
        const int64_t top = Min(i, rows - 4);
        TransposeFour<Product>(from + side * column_stride + top, column_stride,
                               to + top * pitch + side, pitch);
      }
    }
  } else {
    // The inner loop runs along the longer side.
    const bool down = rows > columns;
    const Spacing in = down ? Spacing{column_stride, row_stride}
                            : Spacing{row_stride, column_stride};
    const Spacing out = down ? Spacing{1, pitch} : Spacing{pitch, 1};
    for (int64_t i = 0; i < Min(rows, columns); ++i) {
#pragma clang loop vectorize(disable)
      for (int64_t j = 0; j < Max(rows, columns); ++j) {
        to[i * out.row + j * out.column] =
            Convert<Factor>(Convert<Product>(from[i * in.row + j * in.column]));
      }
    }
  }
}

// Calls visit(offset, positions, positions before them) for the part of a
// stretch in each term. `step` is the factor's stride from one position to the
// next.
template <typename Visit>
SJ_INLINE void ForEachTerm(const MatrixMatrixJob& job, int64_t term_stride,
                           int64_t step, Visit visit) {
  const int64_t depth = job.args->depth;
  const int64_t length = job.length;
  int64_t offset = 0;
  for (int64_t done = 0, run = job.first_run; done < length;
       run = Min(depth, length - done)) {
    visit(offset, run, done);
    offset += term_stride + (run - depth) * step;
    done += run;
  }
}

// Makes [rows, positions] from the rows at `left`.
template <typename C, typename Factor>
SJ_OUTLINE void PackLeft(const MatrixMatrixJob& job,
                         const typename C::Left* left, int64_t rows,
                         Factor* strip, int64_t pitch) {
  const Matrices& from = job.args->tensors[kMatmulLeft];
  ForEachTerm(job, from.term, from.column,
              [&](int64_t offset, int64_t run, int64_t done) {
                PackRectangle<typename C::Product>(left + offset, from.row,
                                                   from.column, rows, run,
                                                   strip + done, pitch);
              });
  if (PaddedLength<Factor>(job.length) == job.length) return;
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < rows; ++i) strip[i * pitch + job.length] = {};
}

// Interleaves each two rows of kWidth elements.
template <int kWidth>
SJ_INLINE void PairRows(BFloat16* rows, int64_t count) {
  using Row __attribute__((vector_size(2 * kWidth))) = uint16_t;
  using Pairs __attribute__((vector_size(4 * kWidth))) = uint32_t;
  for (int64_t k = 0; k < count; k += 2) {
    Row two[2];
    __builtin_memcpy(two, rows + k * kWidth, sizeof(two));
    const Pairs pairs = __builtin_convertvector(two[0], Pairs) |
                        __builtin_convertvector(two[1], Pairs) << 16;
    __builtin_memcpy(rows + k * kWidth, &pairs, sizeof(pairs));
  }
}

// Makes panels of [positions, kPanelColumns] from the right factor, with zeros
// past the last column.
template <typename C, typename Factor>
SJ_OUTLINE void PackRight(const MatrixMatrixJob& job, Factor* panels) {
  constexpr int kWidth = kPanelColumns<Factor>;
  const auto* const right = static_cast<const typename C::Right*>(job.right);
  const Matrices& from = job.args->tensors[kMatmulRight];
  const int64_t columns = job.columns;
  const int64_t length = PaddedLength<Factor>(job.length);
  const int64_t whole = columns / kWidth * kWidth;
  if (whole < columns) {
    __builtin_memset(panels + whole * length, 0,
                     length * kWidth * sizeof(Factor));
  }
  for (int64_t j = 0; j < whole && length != job.length; j += kWidth) {
    __builtin_memset(panels + j * length + job.length * kWidth, 0,
                     kWidth * sizeof(Factor));
  }
  // Memory is read in long runs, whichever dim is contiguous.
  const int64_t most = from.row == 1 || columns <= 2 * kWidth ? length : 8;
  ForEachTerm(job, from.term, from.row,
              [&](int64_t offset, int64_t run, int64_t done) {
                for (int64_t k = 0; k < run; k += most) {
                  for (int64_t j = 0; j < columns; j += kWidth) {
                    PackRectangle<typename C::Product>(
                        right + offset + k * from.row + j * from.column,
                        from.row, from.column, Min(most, run - k),
                        Min<int64_t>(kWidth, columns - j),
                        panels + j * length + (done + k) * kWidth, kWidth);
                  }
                }
              });
  if constexpr (kSame<Factor, BFloat16>) {
    PairRows<kWidth>(panels, CeilDiv<int64_t>(columns, kWidth) * length);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACK_H_
