// output = beta * addend + alpha * (sum over t of left[t] @ right[t]).
//
// The terms and the depth make one contraction, whose position p stands for
// term p / depth and step p % depth. The kernel Matmul cuts the output into
// blocks. If those are too few to fill a device, it cuts the contraction into
// parts as well, and MatmulCombine adds the parts in order.
//
// Config: the types Left, Right, Addend and Output; the facts Rows, Columns and
// Depth.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MATMUL_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_MATMUL_ARGS_H_

#include "templates/common/multiply_add.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// The side of a GPU's blocks.
constexpr int kMatmulGpuSide = 64;
// A CPU's blocks are multiples of these, which every register tile divides.
constexpr int kMatmulRowGranule = 12;
constexpr int kMatmulColumnGranule = 32;
// The most positions that a CPU packs at once.
constexpr int kMatmulPackedDepth = 256;

// In elements.
struct MatrixStrides {
  int64_t term;
  int64_t row;
  int64_t column;
};

struct MatmulArgs {
  const void* left;    // [terms, rows, depth]
  const void* right;   // [terms, depth, columns]
  const void* addend;  // [rows, columns]. Not read if beta is 0.
  void* output;        // [rows, columns]
  MatrixStrides left_strides;
  MatrixStrides right_strides;
  MatrixStrides addend_strides;
  MatrixStrides output_strides;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t length;  // terms * depth
  uint64_t alpha;  // A MatmulTotal, in the low bytes.
  uint64_t beta;

  int64_t block_rows;
  int64_t block_columns;
  int64_t parts;
  void* partials;  // [parts, rows, columns] totals, if there are several parts.
  // On a CPU, [tasks, kMatmulPackedDepth + block_rows, block_columns] totals.
  void* buffers;
};

// What products are summed in. Integers wrap.
template <typename C, typename Output = typename C::Output>
using MatmulTotal = Choose<kIsFloat<Output>, Wide<Output>,
                           Choose<sizeof(Output) == 8, uint64_t, uint32_t>>;

// Promotes an element to the output's type, and then widens it.
template <typename C, typename T>
SJ_INLINE MatmulTotal<C> ToTotal(T element) {
  return Convert<MatmulTotal<C>>(Convert<typename C::Output>(element));
}

// A copy, which no store can alias, with the facts applied.
template <typename C>
SJ_INLINE MatmulArgs WithFacts(MatmulArgs args) {
  args.rows = Max<int64_t>(C::Rows::Of(args.rows), 1);
  args.columns = Max<int64_t>(C::Columns::Of(args.columns), 1);
  args.depth = Max<int64_t>(C::Depth::Of(args.depth), 1);
  return args;
}

// Writes an element of the output, given its sum over the whole contraction.
template <typename C, typename Total>
SJ_INLINE void StoreResult(const MatmulArgs& args, int64_t row, int64_t column,
                           Total sum) {
  using Bits = Unsigned<sizeof(Total)>;
  const auto beta = BitCast<Total>(static_cast<Bits>(args.beta));
  Total result = BitCast<Total>(static_cast<Bits>(args.alpha)) * sum;
  if (beta != 0) {
    const auto addend = static_cast<const typename C::Addend*>(
        args.addend)[row * args.addend_strides.row +
                     column * args.addend_strides.column];
    result = MultiplyAdd(beta, ToTotal<C>(addend), result);
  }
  static_cast<typename C::Output*>(
      args.output)[row * args.output_strides.row +
                   column * args.output_strides.column] =
      Convert<typename C::Output>(result);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MATMUL_ARGS_H_
