// Tensors that stand for integer codes, as DequantizeLinear gives them.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_QUANTIZED_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_QUANTIZED_H_

#include <cstddef>
#include <optional>

#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {

// The floats (codes - zero) * scale. The last two broadcast to the first.
struct Quantized {
  // Whether it has bytes, and one f32 scale for all of them.
  bool IsPlain() const {
    return codes.dtype.bits == 8 && scale.rank() == 0 && scale.dtype == kF32;
  }
  Arg ZeroArg() const { return zero ? Arg(*zero->value) : Arg(std::nullopt); }

  Operand codes;
  Operand scale;
  std::optional<Operand> zero;
};

Operand Decode(const Site& site, const Quantized& x);
// A factor whose parts are these inputs. It has no scale if that is absent.
Quantized FactorAt(const Site& site, size_t codes, size_t scale, size_t zero);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_QUANTIZED_H_
