// GroupQueryAttention. Its caches may have room to spare, and data says how
// much of them each sequence fills.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/heads.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const Site& site) : site_(site) {
    CheckForm();
    SplitInputs();
    FindPositions();
    if (node().Int("do_rotary", 0) != 0) {
      query_ = Rotated(query_);
      key_ = Rotated(key_);
    }
  }

  Results Translate() const {
    return node().Int("sliding_window_cache", 0) != 0 ? WithSlidingCaches()
                                                      : WithWholeCaches();
  }

 private:
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotalLength,
    kCos,
    kSin,
    kPositionIds,
    kBias,
    kInputCount
  };

  const Node& node() const { return site_.node; }
  Builder& builder() const { return site_.builder; }
  int64_t window() const { return node().Int("local_window_size", -1); }
  bool is_causal() const { return node().Int("causal", 1) != 0; }
  Value Call(const char* op, const std::vector<Arg>& args) const {
    return *site_.Call(op, args).value;
  }

  void CheckForm() const {
    // The epsilons and the bit width belong to inputs that are refused.
    site_.NeedOnly(
        kInputCount,
        {"causal", "do_rotary", "k_norm_epsilon", "k_quant_type",
         "kv_cache_bit_width", "kv_num_heads", "local_window_size", "num_heads",
         "q_norm_epsilon", "qk_norm_epsilon", "qk_output", "rotary_interleaved",
         "scale", "sliding_window_cache", "smooth_softmax", "softcap",
         "v_quant_type"});
    Need(node().Text("k_quant_type", "NONE") == "NONE" &&
             node().Text("v_quant_type", "NONE") == "NONE",
         "its cache is quantised");
    Need(node().Int("smooth_softmax", 0) != 1, "its softmax is smooth");
    Need(window() < 0 || (window() > 0 && is_causal()),
         "its window is empty or not causal");
  }

  void SplitInputs() {
    const int64_t heads = node().Int("num_heads", 0);
    const int64_t groups = node().Int("kv_num_heads", 0);
    Need(0 < groups && groups <= heads && heads <= INT32_MAX,
         "the numbers of heads do not fit");
    if (site_.Has(kKey)) {
      query_ = SplitHeads(site_, site_.Tensor(kQuery), heads);
      key_ = SplitHeads(site_, site_.Tensor(kKey), groups);
      value_ = SplitHeads(site_, site_.Tensor(kValue), groups);
      return;
    }
    const Value all =
        *SplitHeads(site_, site_.Tensor(kQuery), heads + 2 * groups).value;
    query_ = site_.Call("slice", {all, 1, 0, heads});
    key_ = site_.Call("slice", {all, 1, heads, heads + groups});
    value_ = site_.Call("slice", {all, 1, heads + groups, heads + 2 * groups});
  }

  void FindPositions() {
    const Size tokens = query_.shape[2];
    total_ = builder().FindSize(node().inputs[kTotalLength]);
    builder().Require(total_, SJ_GREATER + SJ_EQUAL, tokens,
                      "GroupQueryAttention: total_sequence_length is less than "
                      "the number of new tokens");
    has_past_ = Min(total_ - tokens, 1);
    const Operand last =
        builder().Reshape(site_.Tensor(kLastPositions), {query_.shape[0]});
    lengths_ = Call("add", {*builder().Cast(last, kI64).value, 1});
  }

  // Where the new tokens begin in each sequence. A first prompt begins at 0,
  // and may be padded on the right.
  Value StartOf(const Operand& tokens) const {
    return Call("mul", {Call("sub", {lengths_, tokens.shape[2]}), has_past_});
  }

  Operand Rotated(const Operand& x) const {
    Value positions = StartOf(x);
    if (site_.Has(kPositionIds)) {
      // A first prompt counts on from the first of them.
      const Operand ids = site_.Tensor(kPositionIds);
      Need(ids.rank() == 2, "position_ids does not have two dims");
      const Value first =
          Call("slice", {Call("slice", {*ids.value, 0, 0, 1}), 1, 0, 1});
      const Value counted = Call("add", {Call("reshape", {first, Sizes{}}),
                                         Call("arange", {x.shape[2]})});
      positions =
          Call("where", {Call("eq", {Call("from_size", {has_past_}), 0}),
                         counted, *ids.value});
    }
    return site_.Call(
        "rotary_embedding",
        {*x.value,
         *StoredInput(site_, kCos).value,
         *StoredInput(site_, kSin).value,
         positions,
         {"interleaved", node().Int("rotary_interleaved", 0) != 0}});
  }

  std::vector<Arg> Options(Value lengths, Value past) const {
    std::vector<Arg> options = ScoreOptions(node());
    options.emplace_back("lengths", lengths);
    if (is_causal()) {
      options.emplace_back("is_causal", true);
      options.emplace_back("past", past);
    }
    if (window() > 0) options.emplace_back("window", window());
    return options;
  }

  Operand Present(Input past, const Operand& update) const {
    const bool has_cache = site_.Has(kPastKey) || site_.Has(kPastValue);
    const Operand cache = has_cache ? CacheInput(site_, past, update) : update;
    const Size room = has_cache ? cache.shape[2] : 0;
    builder().Require(total_, SJ_LESS + SJ_EQUAL, room + update.shape[2],
                      "GroupQueryAttention: total_sequence_length is more than "
                      "the past and the new tokens");
    if (!has_cache) return update;
    return site_.Call("append_cache", {*cache.value,
                                       *update.value,
                                       StartOf(update),
                                       {"capacity", Max(room, total_)}});
  }

  Results WithWholeCaches() const {
    const Operand key = Present(kPastKey, key_);
    const Operand value = Present(kPastValue, value_);
    std::vector<Arg> options = Options(lengths_, StartOf(query_));
    Size count = key.shape[2];
    if (site_.Has(kBias)) {
      const Operand bias = site_.Tensor(kBias);
      Need(bias.rank() == 4, "attention_bias does not have four dims");
      count = Min(count, bias.shape[3]);
      options.emplace_back("mask", Call("slice", {*bias.value, 3, 0, count}));
    }
    const Operand y = Attend(site_, query_, FirstTokens(site_, key, count),
                             FirstTokens(site_, value, count), options);
    return {MergeHeads(site_, y), key, value};
  }

  // How many of a sequence's oldest tokens a sliding cache has dropped by the
  // time that it has seen `seen`. When it is full, it drops all that the next
  // token's window does not reach.
  Value Dropped(Value seen, const Size& room) const {
    const Size at_once = room - window() + 1;
    const Value excess = Call("maximum", {Call("sub", {seen, room}), 0});
    const Value times = Call("div", {Call("add", {excess, at_once - 1}),
                                     at_once,
                                     {"rounding_mode", "floor"}});
    return Call("mul", {times, at_once});
  }

  // `count` tokens of each sequence, from its own start. Those past the end
  // repeat the last.
  Value TokensFrom(const Operand& x, Value starts, const Size& count) const {
    const Size lines = x.shape[0] * x.shape[1];
    const Value tokens =
        Call("minimum",
             {Call("add", {Call("reshape", {starts, Sizes{x.shape[0], 1, 1}}),
                           Call("arange", {count})}),
              x.shape[2] - 1});
    const Value firsts = Call(
        "reshape", {Call("arange", {lines}), Sizes{x.shape[0], x.shape[1], 1}});
    return Call(
        "gather",
        {Call("reshape", {*x.value, Sizes{lines * x.shape[2], x.shape[3]}}),
         Call("add", {Call("mul", {firsts, x.shape[2]}), tokens})});
  }

  // While the sequences fit, a sliding cache is like any other. After that, the
  // new tokens may push out some that they must still see, so they attend to a
  // longer copy. A plan has no branches: the way that a run does not take gets
  // no tokens.
  Results WithSlidingCaches() const {
    Need(window() > 0 && !site_.Has(kBias),
         "its cache slides, with a bias or with no window");
    const Size tokens = query_.shape[2];
    const Size room = CacheInput(site_, kPastKey, key_).shape[2];
    builder().Require(
        room, SJ_GREATER + SJ_EQUAL, window(),
        "GroupQueryAttention: the cache is shorter than the window");
    builder().Require(
        key_.shape[2], SJ_EQUAL, tokens,
        "GroupQueryAttention: there is not one key for each query");
    const Size slides = Min(Max(total_ - room, 0), 1);
    const Size fits = 1 - slides;
    const Value start = StartOf(query_);
    const Value dropped = Dropped(start, room);
    const Value held = Call("mul", {Call("sub", {start, dropped}), slides});
    const Value shift = Call("sub", {Dropped(lengths_, room), dropped});
    const Value place = Call("mul", {start, fits});
    std::array<Operand, 2> copies;
    std::array<Operand, 2> presents;
    for (size_t i = 0; i < 2; ++i) {
      const Operand& update = i == 0 ? key_ : value_;
      const Operand cache = CacheInput(site_, kPastKey + i, update);
      const Operand old = FirstTokens(site_, cache, room * slides);
      copies[i] =
          site_.Call("append_cache", {*old.value,
                                      *update.value,
                                      held,
                                      {"capacity", old.shape[2] + tokens}});
      const Value written =
          TokensFrom(copies[i], shift, room * slides + tokens * fits);
      presents[i] = site_.Call("append_cache", {*cache.value, written, place});
    }
    const Operand in_copies = Attend(
        site_, FirstTokens(site_, query_, tokens * slides), copies[0],
        copies[1],
        Options(Call("mul", {Call("sub", {lengths_, dropped}), slides}), held));
    const Operand in_presents =
        Attend(site_, FirstTokens(site_, query_, tokens * fits), presents[0],
               presents[1], Options(Call("mul", {lengths_, fits}), place));
    const Operand y = site_.Call(
        "concat", {Arg::List({*MergeHeads(site_, in_copies).value,
                              *MergeHeads(site_, in_presents).value}),
                   1});
    return {builder().Reshape(y, {query_.shape[0], tokens, y.shape[2]}),
            presents[0], presents[1]};
  }

  const Site& site_;
  // Each is [batch, heads, tokens, size].
  Operand query_;
  Operand key_;
  Operand value_;
  Size total_;       // The length of the longest sequence, with the new tokens.
  Size has_past_;    // 0 for a first prompt, and otherwise 1.
  Value lengths_{};  // Of each sequence, with the new tokens.
};

}  // namespace

std::vector<Rule> GroupQueryRules() {
  return {{"com.microsoft.GroupQueryAttention", 1, 1, [](const Site& site) {
             return GroupQueryAttention(site).Translate();
           }}};
}

}  // namespace shapejit::ort
