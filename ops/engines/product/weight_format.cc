#include "ops/engines/product/weight_format.h"

namespace sj {

const WeightFormat* ChooseWeightFormat(const TensorType& /*left*/,
                                       const TensorType& /*right*/,
                                       const Target& /*target*/) {
  return nullptr;
}

}  // namespace sj
