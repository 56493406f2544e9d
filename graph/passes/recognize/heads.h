// Finds the keys or values of attention under the views that bring them to a
// product: a transpose, reshapes of the batch, and repeats of each head.

#ifndef SHAPEJIT_GRAPH_PASSES_RECOGNIZE_HEADS_H_
#define SHAPEJIT_GRAPH_PASSES_RECOGNIZE_HEADS_H_

#include <cstdint>

#include "graph/passes/recognize/draft.h"
#include "graph/pattern.h"

namespace sj {

// A batch of matrices, and where it comes from.
struct Heads {
  // It has 2 to 4 dims. If `transposed`, its matrices are the transposes of
  // those that are meant. With `takes_scale`, scalar factors are looked
  // through.
  static Heads Of(const Term& term, bool transposed, bool takes_scale);

  // The matrices without `scale`, as a tensor of `shape`. If `grouped`, each
  // run of `repeats` equal heads is one head.
  Drafted Build(Draft& draft, bool grouped) const;

  Shape shape;  // [batch, heads, length, width]
  double scale = 1;
  int64_t repeats = 1;  // It divides the number of heads.

  // It has those matrices in the same order, or their transposes.
  Term source;
  bool transposed = false;
};

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_RECOGNIZE_HEADS_H_
