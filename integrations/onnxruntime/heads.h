// What the rules for attention share.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HEADS_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HEADS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {

// From [batch, tokens, heads * size] to [batch, heads, tokens, size], as a
// view.
Operand SplitHeads(const Site& site, const Operand& x, int64_t heads);
// The reverse.
Operand MergeHeads(const Site& site, const Operand& x);

// The first `count` tokens of [batch, heads, tokens, size].
Operand FirstTokens(const Site& site, const Operand& x, const Size& count);

// The input that is the cache for `update`. It keeps its dtype, so that a run
// can write to it in place.
Operand CacheInput(const Site& site, size_t index, const Operand& update);

// An input that may be much larger than what a run reads of it, as keys and
// tables of angles are. One of f16 is therefore not widened.
Operand StoredInput(const Site& site, size_t index);

// The options of `attention` that the attributes "scale" and "softcap" ask for.
std::vector<Arg> ScoreOptions(const Node& node);

// Calls `attention`.
Operand Attend(const Site& site, const Operand& query, const Operand& key,
               const Operand& value, const std::vector<Arg>& options);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HEADS_H_
