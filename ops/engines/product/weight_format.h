// The forms in which a plan may hold the constant right factor of a product.
// The internal operator pack(input, format) makes one from a matrix with any
// strides, and packed_matmul(input, packed, format, columns) multiplies by it.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_WEIGHT_FORMAT_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_WEIGHT_FORMAT_H_

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/dtype.h"
#include "ops/core/call.h"
#include "ops/core/tensor_view.h"
#include "runtime/target.h"
#include "shape/tensor_type.h"

namespace sj {

// Formats are for CPUs. None depends on a processor's features, so a weight
// that is packed once serves kernels that were compiled for any of them.
struct WeightFormat {
  // Of a matrix of [depth, columns]: u8[panels, blocks in each, block_bytes].
  TensorType PackedType(const Dim& depth, const Dim& columns) const;
  // What so many positions of one panel take.
  int64_t PanelBytes(int64_t positions) const {
    return (positions + block_positions - 1) / block_positions * block_bytes;
  }

  absl::string_view name;
  DType dtype;  // Of the matrix.
  // The dtypes of the matmuls that can read it. Each holds all of `dtype`, and
  // its totals are as wide as the block's columns suppose.
  DTypeSet products;
  // What kernels call a block, and the header under templates/ that defines it.
  absl::string_view block;
  absl::string_view header;
  int block_positions;
  int block_columns;
  int block_bytes;

  // Writes every byte of the panels from `first` up to `end`. Both are in host
  // memory, and the matrix may have any strides.
  void (*pack)(const TensorView& matrix, int64_t first, int64_t end,
               std::byte* packed);
  // Undoes `pack` exactly.
  void (*unpack)(const std::byte* packed, const TensorView& matrix);
  // The same for one column, whose `depth` elements are contiguous at `to`.
  void (*unpack_column)(const std::byte* packed, int64_t depth, int64_t column,
                        std::byte* to);
};

// Where several would serve, the best comes first.
absl::Span<const WeightFormat> WeightFormats();
// `name` is that of one of them.
const WeightFormat& WeightFormatNamed(absl::string_view name);

// The one that int_matmul reads, for a matrix of i8 or u8.
const WeightFormat& ByteQuadFormat(DType dtype);

// The format that best serves a matmul or an int_matmul for its `other`, a
// matrix of known sizes. Null if that is best left as it is.
const WeightFormat* ChooseWeightFormat(const Call& product,
                                       const Target& target);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_PRODUCT_WEIGHT_FORMAT_H_
