// What makes one tensor a view of another's memory.

#ifndef SHAPEJIT_OPS_CORE_INDEX_MAP_H_
#define SHAPEJIT_OPS_CORE_INDEX_MAP_H_

#include <array>
#include <cstdint>
#include <vector>

#include "ops/core/tensor_view.h"
#include "shape/tensor_type.h"

namespace sj {

// Where a result's elements are in its source, whatever the source's strides.
struct IndexMap {
  // As a dim to move along: the elements of a contiguous source, in order.
  static constexpr int kFlat = -1;

  // One step in a dim of the result is `steps` along a dim of the source.
  struct Move {
    int along;
    Dim steps;
  };

  Move first = {kFlat, 0};  // To the result's first element.
  std::vector<Move> dims;
  // Whether the result of a contiguous source is proved to be contiguous.
  bool keeps_contiguity = false;

  // The steps of `first` and then of `dims`.
  Shape Steps() const;
};

// An IndexMap at run time, where `steps` holds the values of IndexMap::Steps().
class IndexMapper {
 public:
  explicit IndexMapper(const IndexMap& map);

  // `result` has its shape and count, and gets its data and strides, which are
  // kept in `strides`.
  void Point(const TensorView& source, const int64_t* steps, int64_t* strides,
             TensorView& result) const;

 private:
  std::array<int, kMaxRank + 1> along_ = {};
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_INDEX_MAP_H_
