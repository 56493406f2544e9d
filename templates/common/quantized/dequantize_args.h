// Turns rows of quantised weights into floats: all of them in order, or those
// that indices name.
//
// Its Config: what codes.h lists, and the types Output and Index. Index is void
// if there are no indices.

#ifndef SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_DEQUANTIZE_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_DEQUANTIZE_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/quantized/codes.h"

namespace sj::kernel::quantized {

struct DequantizeArgs {
  // The row of the weights for one of the output, as an index gives it.
  template <typename Index>
  SJ_INLINE int64_t IndexFor(int64_t row) const {
    if constexpr (kSame<Index, void>) {
      return row;
    } else {
      return static_cast<const Index*>(indices)[row];
    }
  }
  SJ_INLINE bool Has(int64_t index) const {
    return -table_rows <= index && index < table_rows;
  }
  SJ_INLINE int64_t Wrap(int64_t index) const {
    return index < 0 ? index + table_rows : index;
  }

  Tensors weights;
  // On a CPU, these stand for `weights` unless they are null.
  const void* panels;
  int64_t panel_bytes;
  int64_t table_rows;
  const void* indices;  // [rows]
  void* output;         // [rows, depth]
  int64_t rows;
  int64_t depth;
  FaultSink fault;
};

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_DEQUANTIZE_ARGS_H_
