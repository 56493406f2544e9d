// Copies parts of the factors into the form that a register tile reads. This
// deals with strides, dtypes and edges, so that the inner loop need not.
//
// The elements are of type Factor: MatmulTotal, or BFloat16 for tiles that take
// two positions in each step.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACK_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACK_H_

#include "templates/common/formats/panels.h"
#include "templates/common/matmul_args.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/product/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
constexpr int kPanelWidth = kPanelColumns<MatmulTotal<C>>;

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
template <typename Product, int kRun, typename T, typename Factor>
SJ_OUTLINE void PackRectangle(const T* __restrict from, int64_t row_stride,
                              int64_t column_stride, int64_t rows,
                              int64_t columns, Factor* __restrict to,
                              int64_t pitch) {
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

// The left or right factor of one of a batch, whichever type it has.
template <typename C>
class AnyFactor {
 public:
  template <int kFactor>
  static SJ_INLINE AnyFactor Of(const MatmulArgs& args,
                                const BatchItem<C>& item, int64_t row,
                                int64_t column) {
    if (kSame<Left, Right> || (kFactor == kMatmulLeft) != args.transposed) {
      return {item.template Element<kFactor, Left>(row, column), true};
    }
    return {item.template Element<kFactor, Right>(row, column), false};
  }

  SJ_INLINE AnyFactor operator+(int64_t offset) const {
    if (IsLeft()) return {static_cast<const Left*>(data_) + offset, true};
    return {static_cast<const Right*>(data_) + offset, false};
  }

  // Whether its elements are as good as their conversions to T, which is the
  // type of the product or of its totals.
  template <typename T>
  SJ_INLINE bool LiesAs() const {
    return sizeof(T) == sizeof(Product) &&
           (IsLeft() ? kSame<Left, Product> : kSame<Right, Product>);
  }

  template <typename T>
  SJ_INLINE const T* As() const {
    return static_cast<const T*>(data_);
  }

  template <typename T>
  SJ_INLINE void Copy(Spacing spacing, int64_t rows, int64_t columns, T* to,
                      int64_t pitch) const {
    const auto copy = [&](const auto* from) {
      PackRectangle<Product, kPanelWidth<C>>(from, spacing.row, spacing.column,
                                             rows, columns, to, pitch);
    };
    IsLeft() ? copy(As<Left>()) : copy(As<Right>());
  }

 private:
  using Left = typename C::Left;
  using Right = typename C::Right;
  using Product = typename C::Product;

  SJ_INLINE AnyFactor(const void* data, bool is_left)
      : data_(data), is_left_(is_left) {}

  SJ_INLINE bool IsLeft() const { return kSame<Left, Right> || is_left_; }

  const void* data_;
  bool is_left_;
};

// Calls visit(term, steps, positions before them) for each term in `positions`.
template <typename Visit>
SJ_INLINE void ForEachTerm(Interval positions, int64_t depth, Visit visit) {
  if (positions.size() == 0) return;
  int64_t term = positions.begin / depth;
  int64_t first = positions.begin % depth;
  for (int64_t done = 0; done < positions.size(); ++term, first = 0) {
    const Interval steps = {first, Min(depth, first + positions.size() - done)};
    visit(term, steps, done);
    done += steps.size();
  }
}

// Makes [rows, positions] from the rows at `left`.
template <typename C, typename Factor>
SJ_OUTLINE void PackLeft(const MatmulArgs& args, const typename C::Left* left,
                         int64_t rows, Interval positions, Factor* strip,
                         int64_t pitch) {
  const Matrices& from = args.tensors[kMatmulLeft];
  ForEachTerm(
      positions, args.depth, [&](int64_t term, Interval steps, int64_t done) {
        PackRectangle<typename C::Product, kPanelWidth<C>>(
            left + term * from.term + steps.begin * from.column, from.row,
            from.column, rows, steps.size(), strip + done, pitch);
      });
  if (PaddedLength<Factor>(positions.size()) == positions.size()) return;
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < rows; ++i) strip[i * pitch + positions.size()] = {};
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

// Makes panels of [positions, kPanelWidth] from the columns at `right`, with
// zeros past the last of them.
template <typename C, typename Factor>
SJ_OUTLINE void PackRight(const MatmulArgs& args,
                          const typename C::Right* right, int64_t columns,
                          Interval positions, Factor* panels) {
  constexpr int kWidth = kPanelWidth<C>;
  const Matrices& from = args.tensors[kMatmulRight];
  const int64_t length = PaddedLength<Factor>(positions.size());
  for (int64_t j = 0; j < columns; j += kWidth) {
    const int64_t kept = j + kWidth <= columns ? positions.size() : 0;
    if (kept == length) continue;
    __builtin_memset(panels + j * length + kept * kWidth, 0,
                     (length - kept) * kWidth * sizeof(Factor));
  }
  // Memory is read in long runs, whichever dim is contiguous.
  const int64_t most = from.row == 1 || columns <= 2 * kWidth ? length : 8;
  ForEachTerm(positions, args.depth,
              [&](int64_t term, Interval steps, int64_t done) {
                for (int64_t k = 0; k < steps.size(); k += most) {
                  for (int64_t j = 0; j < columns; j += kWidth) {
                    PackRectangle<typename C::Product, kWidth>(
                        right + term * from.term +
                            (steps.begin + k) * from.row + j * from.column,
                        from.row, from.column, Min(most, steps.size() - k),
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
