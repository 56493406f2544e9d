#ifndef SHAPEJIT_GRAPH_FILTERS_H_
#define SHAPEJIT_GRAPH_FILTERS_H_

#include <optional>

#include "graph/program.h"
#include "ops/engines/convolution/filter_panels.h"

namespace sj {

// What a recipe makes, if all that it does is to pack a convolution's weights.
inline std::optional<FilterPanels> FiltersMadeBy(const Program& recipe) {
  if (recipe.nodes().size() != 1) return std::nullopt;
  const Call& call = recipe.nodes().front().call();
  if (call.op().name != "pack_filters") return std::nullopt;
  return FilterPanels::Of(FilterSizes::Of(call, call.Tensor("weight").type));
}

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_FILTERS_H_
