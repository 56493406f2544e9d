#include "ops/core/index_map.h"

namespace sj {

Shape IndexMap::Steps() const {
  Shape steps = {first.steps};
  for (const Move& move : dims) steps.push_back(move.steps);
  return steps;
}

IndexMapper::IndexMapper(const IndexMap& map) {
  along_[0] = map.first.along;
  for (size_t d = 0; d < map.dims.size(); ++d) {
    along_[d + 1] = map.dims[d].along;
  }
}

void IndexMapper::Point(const TensorView& source, const int64_t* steps,
                        int64_t* strides, TensorView& result) const {
  result.data = source.data;
  result.strides = nullptr;
  if (result.count == 0) return;
  const DimArray from = source.Strides();
  const auto distance = [&](int move) {
    return steps[move] *
           (along_[move] == IndexMap::kFlat ? 1 : from[along_[move]]);
  };
  if (source.data != nullptr) result.data += distance(0) * SizeOf(source.dtype);
  int64_t dense = 1;
  for (int d = result.rank - 1; d >= 0; --d) {
    // A step that is never taken may be too long to compute.
    strides[d] = result.sizes[d] == 1 ? dense : distance(d + 1);
    if (strides[d] != dense) result.strides = strides;
    dense *= result.sizes[d];
  }
}

}  // namespace sj
