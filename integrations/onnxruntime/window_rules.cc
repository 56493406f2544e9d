// Nodes on images: convolutions, pools, and the norms of channels.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/quantized.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// A node's attributes, with one number for each spatial dim.
class Windows {
 public:
  Windows(const Site& site, const Operand& x, Sizes taps)
      : site_(site), sizes_(x.shape), taps_(std::move(taps)) {
    Need(taps_.size() == 1 || taps_.size() == 2,
         "it does not have 1 or 2 spatial dims");
    Need(sizes_.size() == taps_.size() + 2,
         "the input has another rank than its window");
    sizes_.erase(sizes_.begin(), sizes_.begin() + 2);
  }

  // For a convolution or a pool.
  Sizes Pads() const {
    Sizes pads = GivenPads();
    for (size_t d = 0; KeepsSize() && d < rank(); ++d) {
      const int64_t stride = Ints("strides", 1)[d];
      const Size needed =
          (FloorDiv(sizes_[d] + (stride - 1), stride) - 1) * stride + Span(d) -
          sizes_[d];
      // Without the maximum, the result's size simplifies.
      const bool covers = (Span(d).PossibleOrders(stride) & SJ_LESS) == 0;
      Need(covers || site_.node.op.starts_with("Conv"),
           "its windows leave gaps, and it pads by itself");
      Share(covers ? needed : Max(needed, 0), d, pads);
    }
    return pads;
  }

  // ONNX Runtime divides towards zero. So where a pool's window is longer than
  // a dim, it has one result, or from a stride longer none. This pads for one,
  // and returns the dims that have none.
  std::vector<int64_t> MakeRoomForOne(Sizes& pads) const {
    std::vector<int64_t> empty;
    for (size_t d = 0; d < rank(); ++d) {
      const Size lack = Span(d) - sizes_[d] - pads[d] - pads[rank() + d];
      if (site_.builder.Assume(lack, SJ_LESS + SJ_EQUAL, 0)) continue;
      pads[rank() + d] = pads[rank() + d] + lack;
      if (!site_.builder.Assume(lack, SJ_LESS, Ints("strides", 1)[d]))
        empty.push_back(2 + static_cast<int64_t>(d));
    }
    return empty;
  }

  // How many taps of a first window lie before the end of the padding.
  Size TapsWithin(const Sizes& pads) const {
    Size count = 1;
    for (size_t d = 0; d < rank(); ++d) {
      const Size last = sizes_[d] + pads[d] + pads[rank() + d] - 1;
      if (site_.builder.IsLikely(Span(d) - 1, SJ_LESS + SJ_EQUAL, last)) {
        count = count * taps_[d];
      } else {
        count = count * (FloorDiv(Max(last, 0), Ints("dilations", 1)[d]) + 1);
      }
    }
    return count;
  }

  std::vector<Arg> ArgsWith(const Sizes& pads) const {
    return {{"stride", ListArg(Ints("strides", 1))},
            {"padding", pads},
            {"dilation", ListArg(Ints("dilations", 1))}};
  }

  std::vector<Arg> TransposedArgs() const {
    Sizes pads = GivenPads();
    std::vector<int64_t> extra = Ints("output_padding", 0);
    const auto shape = site_.node.Find<std::vector<int64_t>>("output_shape");
    Need(!shape || shape->size() >= rank(), "output_shape is too short");
    for (size_t d = 0; (shape || KeepsSize()) && d < rank(); ++d) {
      const int64_t stride = Ints("strides", 1)[d];
      const Size wanted = shape ? Size((*shape)[shape->size() - rank() + d])
                                : sizes_[d] * stride;
      Size spare = (sizes_[d] - 1) * stride + Span(d) + extra[d] - wanted;
      if (!site_.builder.Assume(spare, SJ_GREATER + SJ_EQUAL, 0)) {
        if (shape) extra[d] -= site_.builder.Fix(spare).value();
        spare = 0;
      }
      Share(spare, d, pads);
    }
    std::vector<Arg> args = ArgsWith(pads);
    args.emplace_back("transposed", true);
    args.emplace_back("output_padding", ListArg(extra));
    return args;
  }

 private:
  size_t rank() const { return taps_.size(); }
  std::string AutoPad() const { return site_.node.Text("auto_pad", "NOTSET"); }
  bool KeepsSize() const { return AutoPad().starts_with("SAME"); }
  Size Span(size_t d) const {
    return (taps_[d] - 1) * Ints("dilations", 1)[d] + 1;
  }

  std::vector<int64_t> Ints(const std::string& attribute, int64_t fallback,
                            size_t each = 1) const {
    std::vector<int64_t> numbers =
        site_.node.Find<std::vector<int64_t>>(attribute).value_or(
            std::vector<int64_t>{});
    if (numbers.empty()) numbers.assign(each * rank(), fallback);
    Need(numbers.size() == each * rank(),
         attribute + " has another length than its window");
    return numbers;
  }

  Sizes GivenPads() const {
    if (AutoPad() == "VALID") return Sizes(2 * rank());
    const std::vector<int64_t> pads = Ints("pads", 0, 2);
    return {pads.begin(), pads.end()};
  }

  void Share(const Size& total, size_t d, Sizes& pads) const {
    const Size half = FloorDiv(total, 2);
    pads[d] = AutoPad() == "SAME_UPPER" ? half : total - half;
    pads[rank() + d] = total - pads[d];
  }

  const Site& site_;
  Sizes sizes_;
  Sizes taps_;
};

bool IsTransposed(const Site& site) { return site.node.op == "ConvTranspose"; }

// `others` are the tensors that follow the two factors.
Operand Convolve(const Site& site, const char* op, const Operand& x,
                 const Operand& weight, const std::vector<Arg>& others) {
  Need(weight.rank() > 2, "the weights have no window");
  const Windows windows(site, x,
                        {weight.shape.begin() + 2, weight.shape.end()});
  std::vector<Arg> args = IsTransposed(site) ? windows.TransposedArgs()
                                             : windows.ArgsWith(windows.Pads());
  args.insert(args.end(), {{"input", *x.value},
                           {"weight", *weight.value},
                           {"groups", site.node.Int("group", 1)}});
  args.insert(args.end(), others.begin(), others.end());
  return site.Call(op, args);
}

Operand ConvolveCodes(const Site& site, const Quantized& x,
                      const Quantized& weight) {
  return Convolve(site, "int_convolution", x.codes, weight.codes,
                  {{"input_zero_point", x.ZeroArg()},
                   {"weight_zero_point", weight.ZeroArg()}});
}

// Gives a number, or one for each channel, the shape that broadcasts to an
// image.
Operand ByChannel(const Site& site, const Operand& numbers,
                  const Operand& image) {
  if (numbers.rank() == 0) return numbers;
  Sizes shape(image.rank() - 1, 1);
  shape.front() = Product(numbers.shape);
  return site.builder.Reshape(numbers, shape);
}

// The weights, if they are bytes with one scale, or with one for each channel
// of the result.
std::optional<Quantized> WeightCodes(const Site& site) {
  const std::shared_ptr<const Quantized>& given = site.Input(1).quantized;
  if (!given || given->codes.dtype.bits != 8 || given->scale.dtype != kF32)
    return std::nullopt;
  if (given->scale.rank() == 0) return *given;
  const int64_t axis = IsTransposed(site) ? 1 : 0;
  Sizes by_channel(given->codes.rank() - axis, 1);
  by_channel.at(0) = given->codes.shape[axis];
  if (!IsSameShape(given->scale.shape, by_channel) ||
      (axis == 1 && site.node.Int("group", 1) != 1)) {
    return std::nullopt;
  }
  Quantized weight = *given;
  if (weight.zero && weight.zero->rank() > 0) {
    weight.zero = site.builder.Reshape(*weight.zero, {by_channel.front()});
  }
  return weight;
}

Results ConvRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const std::optional<Quantized> codes =
      x.quantized && x.quantized->IsPlain() ? WeightCodes(site) : std::nullopt;
  if (!codes) {
    const Operand& given = site.Input(1);
    // The library widens f16 weights as it reads them.
    const Operand weight =
        !given.value && given.quantized ? Decode(site, *given.quantized)
        : site.builder.IsUnrounded(site.node.inputs[1]) ? site.Tensor(1)
                                                        : site.NarrowTensor(1);
    return {Convolve(site, "convolution", x, weight,
                     {{"bias", site.Has(2) ? Arg(*site.Tensor(2).value)
                                           : Arg(std::nullopt)}})};
  }
  const Operand sums =
      site.builder.Cast(ConvolveCodes(site, *x.quantized, *codes), kF32);
  const Operand scale = site.Map("mul", {x.quantized->scale, codes->scale});
  Operand y = site.Map("mul", {sums, ByChannel(site, scale, sums)});
  if (site.Has(2))
    y = site.Map("add", {y, ByChannel(site, site.Tensor(2), sums)});
  return {y};
}

Results ConvIntegerRule(const Site& site) {
  const size_t absent = site.input_count();
  return {ConvolveCodes(site, FactorAt(site, 0, absent, 2),
                        FactorAt(site, 1, absent, 3))};
}

Results PoolRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const auto taps = site.node.Find<std::vector<int64_t>>("kernel_shape")
                        .value_or(std::vector<int64_t>{});
  const Windows windows(site, x, {taps.begin(), taps.end()});
  Sizes pads = windows.Pads();
  const Size taps_within = windows.TapsWithin(pads);
  const std::vector<int64_t> empty_dims = windows.MakeRoomForOne(pads);
  const bool rounds_up =
      site.node.Int("ceil_mode", 0) != 0 &&
      !site.node.Text("auto_pad", "NOTSET").starts_with("SAME");
  std::vector<Arg> args = windows.ArgsWith(pads);
  args.insert(args.end(), {{"input", *x.value},
                           {"kernel_size", ListArg(taps)},
                           {"ceil_mode", rounds_up}});
  const bool averages = site.node.op == "AveragePool";
  const bool counts_pads = site.node.Int("count_include_pad", 0) != 0;
  if (averages) args.emplace_back("count_include_pad", counts_pads);
  Operand y = site.Call(averages ? "avg_pool" : "max_pool", args);
  // The room that was made is not padding, though the CPU provider's older
  // kernel counts it.
  const Size all_taps = Product(Sizes(taps.begin(), taps.end()));
  if (counts_pads && (rounds_up || site.node.version >= 19) &&
      !IsSame(taps_within, all_taps)) {
    y = site.Call("div",
                  {*site.Call("mul", {*y.value, all_taps}).value, taps_within});
  }
  for (const int64_t dim : empty_dims)
    y = site.Call("slice", {*y.value, dim, 0, 0});
  return {y};
}

// The scale and the shift have a number for each channel.
Operand ScaledAndShifted(const Site& site, const Operand& x,
                         const Operand& scale, const Operand& shift) {
  const auto as_x = [&](const Operand& numbers) {
    return ByChannel(site, site.builder.Cast(numbers, x.dtype), x);
  };
  return site.builder.Reshape(
      site.Map("add", {site.Map("mul", {x, as_x(scale)}), as_x(shift)}),
      x.shape);
}

Results BatchNormRule(const Site& site) {
  Need(site.node.Int("training_mode", 0) == 0 &&
           site.node.Int("spatial", 1) == 1,
       "it trains, or has numbers for each position");
  Operand x = site.Tensor(0);
  const Sizes shape = x.shape;
  if (x.rank() == 1) x = site.builder.Reshape(x, {shape[0], 1});
  Need(x.rank() > 1, "the input is a scalar");
  const Operand variance = site.Call(
      "add", {*site.Tensor(4).value, site.node.Float("epsilon", 1e-5F)});
  const Operand scale =
      site.Map("div", {site.Tensor(1), site.Map("sqrt", {variance})});
  const Operand shift = site.Map(
      "sub", {site.Tensor(2), site.Map("mul", {site.Tensor(3), scale})});
  return {site.builder.Reshape(ScaledAndShifted(site, x, scale, shift), shape)};
}

Results InstanceNormRule(const Site& site) {
  const Operand normed =
      site.Call("layer_norm", {*site.Tensor(0).value,
                               {"eps", site.node.Float("epsilon", 1e-5F)},
                               {"dim", 2}});
  return {ScaledAndShifted(site, normed, site.Tensor(1), site.Tensor(2))};
}

auto GlobalPoolBy(const char* op) {
  return [op](const Site& site) -> Results {
    const Operand x = site.Tensor(0);
    Need(x.rank() > 2, "the input has no spatial dims");
    std::vector<int64_t> axes(x.rank() - 2);
    std::iota(axes.begin(), axes.end(), 2);
    return {site.Call(op, {*x.value, ListArg(axes), true})};
  };
}

}  // namespace

std::vector<Rule> WindowRules() {
  return {
      {"AveragePool", 7, 22, PoolRule},
      {"BatchNormalization", 7, 15, BatchNormRule},
      {"Conv", 1, 22, ConvRule},
      {"ConvInteger", 10, 10, ConvIntegerRule},
      {"ConvTranspose", 1, 22, ConvRule},
      {"GlobalAveragePool", 1, 22, GlobalPoolBy("mean")},
      {"GlobalMaxPool", 1, 22, GlobalPoolBy("max")},
      {"InstanceNormalization", 6, 22, InstanceNormRule},
      {"MaxPool", 1, 22, PoolRule},
  };
}

}  // namespace shapejit::ort
