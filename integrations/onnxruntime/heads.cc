#include "integrations/onnxruntime/heads.h"

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

Operand SwapHeadsAndTokens(const Site& site, const Operand& x) {
  return site.Call("transpose", {*x.value, ListArg({0, 2, 1, 3})});
}

}  // namespace

Operand SplitHeads(const Site& site, const Operand& x, int64_t heads) {
  Need(x.rank() == 3 && heads > 0, "it does not have three dims, and heads");
  const Sizes shape = {x.shape[0], x.shape[1], heads,
                       FloorDiv(x.shape[2], heads)};
  return SwapHeadsAndTokens(site, site.builder.Reshape(x, shape));
}

Operand MergeHeads(const Site& site, const Operand& x) {
  return site.builder.Reshape(
      SwapHeadsAndTokens(site, x),
      {x.shape[0], x.shape[2], x.shape[1] * x.shape[3]});
}

Operand FirstTokens(const Site& site, const Operand& x, const Size& count) {
  if (IsSame(x.shape[2], count)) return x;
  return site.Call("slice", {*x.value, 2, 0, count});
}

Operand CacheInput(const Site& site, size_t index, const Operand& update) {
  Need(site.Has(index), "it has only one of the two caches");
  site.builder.ImportWithSizes(
      site.node.inputs[index],
      {{}, update.shape[1].number(), {}, update.shape[3].number()});
  Operand cache = site.NarrowTensor(index);
  Need(cache.rank() == 4 && IsFloat(cache.dtype),
       "a cache is not of floats with four dims");
  return cache;
}

Operand StoredInput(const Site& site, size_t index) {
  return site.Has(index) && site.builder.IsUnrounded(site.node.inputs[index])
             ? site.Tensor(index)
             : site.NarrowTensor(index);
}

std::vector<Arg> ScoreOptions(const Node& node) {
  std::vector<Arg> options;
  if (const double scale = node.Float("scale", 0); scale != 0) {
    options.emplace_back("scale", scale);
  }
  if (const double softcap = node.Float("softcap", 0); softcap > 0) {
    options.emplace_back("softcap", softcap);
  }
  return options;
}

Operand Attend(const Site& site, const Operand& query, const Operand& key,
               const Operand& value, const std::vector<Arg>& options) {
  std::vector<Arg> args = {*query.value, *key.value, *value.value};
  args.insert(args.end(), options.begin(), options.end());
  return site.Call("attention", args);
}

}  // namespace shapejit::ort
