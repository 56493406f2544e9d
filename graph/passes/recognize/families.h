// What the pass `recognize` looks for. Each function is given a float value of
// the source. It returns a value that can stand for that, or nothing.

#ifndef SHAPEJIT_GRAPH_PASSES_RECOGNIZE_FAMILIES_H_
#define SHAPEJIT_GRAPH_PASSES_RECOGNIZE_FAMILIES_H_

#include "graph/passes/recognize/draft.h"
#include "graph/pattern.h"

namespace sj {

Drafted RecognizeNorm(const Term& term, Draft& draft);
Drafted RecognizeGelu(const Term& term, Draft& draft);
Drafted RecognizeSilu(const Term& term, Draft& draft);
Drafted RecognizeQuantizedProduct(const Term& term, Draft& draft);
Drafted RecognizeQuantizedGather(const Term& term, Draft& draft);
Drafted RecognizeScaledConvolution(const Term& term, Draft& draft);
Drafted RecognizeRotary(const Term& term, Draft& draft);
Drafted RecognizeAttention(const Term& term, Draft& draft);
// A call of attention whose keys and values were repeated for each group.
Drafted RecognizeGroupedHeads(const Term& term, Draft& draft);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_RECOGNIZE_FAMILIES_H_
