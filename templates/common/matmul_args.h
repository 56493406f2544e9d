// For each of a batch, output = Epilogue(sum over t of left[t] @ right[t]).
//
// The terms and the depth make one contraction, whose position p stands for
// term p / depth and step p % depth. The output is cut into blocks. If those
// are too few to fill a device, the contraction is cut into parts as well,
// which are then added in order.
//
// A sum in f32 has three levels, so that no term meets 1,024 roundings: the
// positions of a stretch, the stretches of a span, and in f64 all the rest.
//
// A GPU's Config: the types Left and Right, which are promoted to the type
// Product; Epilogue (ScaleAndAdd, or see fused.h) and the type Output that it
// gives; the facts Columns and Depth. cpu/product/job.h has a CPU's.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MATMUL_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_MATMUL_ARGS_H_

#include "templates/common/fused.h"
#include "templates/common/multiply_add.h"
#include "templates/common/nest.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// The side of a GPU's blocks.
constexpr int kMatmulGpuSide = 64;
// The same on tensor cores, their threads, and the positions that they take at
// a time.
constexpr int kTensorBlockSide = 128;
constexpr int kTensorThreads = 128;
constexpr int kTensorTileDepth = 32;
// The longest contraction for tensor cores, and for a GPU's product of one row.
// Their sums have fewer levels.
constexpr int64_t kMostFlatLength = 32768;
// The width of a CPU's blocks is a multiple of this, as every register tile's
// is a divisor.
constexpr int kMatmulColumnGranule = 32;
constexpr int kMatmulMaxBlockColumns = 128;
// A stretch has as many positions as there are totals in this many bytes.
constexpr int kMatmulStretchBytes = 2048;
// The positions in a span.
constexpr int64_t kMatmulSpan = 256 * (kMatmulStretchBytes / sizeof(float));

// The most rows and sums in a block of a CPU's thin product, and its least
// depth.
constexpr int kThinRows = 8;
constexpr int kThinSums = 4096;
constexpr int kThinLeastDepth = 16;
// The most lines of a factor that it copies at once.
constexpr int kThinCopiedLines = kThinRows;
// The most that it pads a row of the left factor by.
constexpr int kThinPadding = 256;

// The most bytes of totals that a block of a shallow product has, in each
// factor and in its sums.
constexpr int kShallowBytes = 8192;

constexpr int kMatmulMaxBatchRank = kMaxRank - 2;

// The places in MatmulArgs::tensors.
constexpr int kMatmulLeft = 0;    // [terms, rows, depth]
constexpr int kMatmulRight = 1;   // [terms, depth, columns]
constexpr int kMatmulOutput = 2;  // [rows, columns]
constexpr int kMatmulInputs = 3;  // The epilogue's, each [rows, columns].
constexpr int kMatmulMaxTensors = kMatmulInputs + kMaxChainTensors;

// A batch of matrices. Strides are in elements.
struct Matrices {
  void* data;
  int64_t term;
  int64_t row;
  int64_t column;
  int64_t batch[kMatmulMaxBatchRank];
};

struct MatmulArgs {
  SJ_INLINE int64_t spare_bytes() const { return tensors.spare_bytes(); }

  int64_t batch_rank;
  int64_t batch_sizes[kMatmulMaxBatchRank];  // The innermost first.
  int64_t batches;                           // Their product.
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t length;  // terms * depth
  uint64_t alpha;  // For ScaleAndAdd: a MatmulTotal, in the low bytes.
  uint64_t beta;

  int64_t block_rows;
  int64_t block_columns;
  int64_t parts;
  // [parts, batches, rows, columns] totals, if there are several parts.
  void* partials;
  // For each CPU task or GPU block, [block_rows, block_columns] long totals, if
  // the length is more than a span.
  void* spans;

  // For CPUs.
  // How many neighbours in the innermost batch dim make a block. Several do
  // only if it covers their matrices.
  int64_t block_items;
  // Whether, in the output and the epilogue's inputs, the rows of each such
  // neighbour continue those of the one before.
  bool items_adjoin;
  // Whether this is the transpose of the product that the Config describes, so
  // that the left factor has the type Right, and the right one the type Left.
  bool transposed;
  // For a thin product: whether each sum is a long dot product that shares no
  // factor with another, going by the shapes.
  bool lone_sums;
  // Whether it is to ask for a factor early, which only slows one in the cache.
  bool prefetches;
  // Whether the right factor is in a weight format, and so has no strides.
  bool packed;

  Trailing<Matrices, kMatmulMaxTensors> tensors;
};
static_assert(sizeof(MatmulArgs) <= 4096, "the limit of GPU arguments");

template <typename C>
inline constexpr int kSpareBytes<MatmulArgs, C> =
    decltype(MatmulArgs::tensors)::kSpareBytes<kMatmulInputs +
                                               C::Epilogue::Inputs::kSize>;

// What products are summed in. Integers wrap.
template <typename C, typename Product = typename C::Product>
using MatmulTotal = Choose<kIsFloat<Product>, Wide<Product>,
                           Choose<sizeof(Product) == 8, uint64_t, uint32_t>>;

// What many totals are summed in.
template <typename Total>
using LongTotal = Choose<kSame<Total, float>, double, Total>;

// Promotes an element to the product's type, and then widens it.
template <typename C, typename T>
SJ_INLINE MatmulTotal<C> ToTotal(T element) {
  return Convert<MatmulTotal<C>>(Convert<typename C::Product>(element));
}

// The epilogue beta * addend + alpha * sum, which takes the sum unrounded.
template <typename Addend>
struct ScaleAndAdd {
  using Inputs = List<Addend>;
};

// An element of the output, given its sum over the whole contraction.
template <typename C, typename Total, typename... Inputs>
SJ_INLINE typename C::Output Finish(uint64_t alpha, uint64_t beta, Total sum,
                                    Inputs... inputs) {
  if constexpr (kIsFused<typename C::Epilogue>) {
    return C::Epilogue::Apply(Convert<typename C::Product>(sum), inputs...);
  } else {
    const Total scaled = Literal<Total>(alpha) * sum;
    const Total weight = Literal<Total>(beta);
    return Convert<typename C::Output>(
        weight == 0 ? scaled
                    : MultiplyAdd(weight, ToTotal<C>(inputs)..., scaled));
  }
}

template <typename C>
using EpilogueInputs = IndicesBelow<C::Epilogue::Inputs::kSize>;

// One product of the batch.
template <typename C>
class BatchItem {
 public:
  using Inputs = typename C::Epilogue::Inputs;

  SJ_INLINE BatchItem(const MatmulArgs& args, int64_t index) : args_(args) {
    for (int64_t d = 0; d < args.batch_rank; ++d) {
      const int64_t outer =
          d + 1 < args.batch_rank ? index / args.batch_sizes[d] : 0;
      const int64_t coordinate = index - outer * args.batch_sizes[d];
      Move(d, coordinate, IndicesBelow<kTensors>());
      index = outer;
    }
  }

  template <int kTensor, typename T>
  SJ_INLINE T* Element(int64_t row, int64_t column) const {
    const Matrices& tensor = args_.tensors[kTensor];
    return static_cast<T*>(tensor.data) + origins_[kTensor] + row * tensor.row +
           column * tensor.column;
  }

  template <int kInput>
  SJ_INLINE const At<Inputs, kInput>* Input(int64_t row, int64_t column) const {
    return Element<kMatmulInputs + kInput, At<Inputs, kInput>>(row, column);
  }

  SJ_INLINE typename C::Output* Output(int64_t row, int64_t column) const {
    return Element<kMatmulOutput, typename C::Output>(row, column);
  }

 private:
  static constexpr int kTensors = kMatmulInputs + Inputs::kSize;

  template <int... kTensor>
  SJ_INLINE void Move(int64_t d, int64_t steps, Indices<kTensor...> /*all*/) {
    ((origins_[kTensor] += steps * args_.tensors[kTensor].batch[d]), ...);
  }

  const MatmulArgs& args_;
  int64_t origins_[kTensors] = {};
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MATMUL_ARGS_H_
