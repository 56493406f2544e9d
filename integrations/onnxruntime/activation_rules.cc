// Activations that take more than one call. A plan fuses those again.

#include <string>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

Operand With(const Site& site, const char* op, const Operand& x,
             double number) {
  return site.Call(op, {*x.value, number});
}

// x, or `negative` where that is less than 0.
Results Rectified(const Site& site, const Operand& x, const Operand& negative) {
  return {site.Map("where", {site.Call("lt", {*x.value, 0}), negative, x})};
}

Results GeluRule(const Site& site) {
  const Operand x = site.Has(1)
                        ? site.Map("add", {site.Tensor(0), site.Tensor(1)})
                        : site.Tensor(0);
  const std::string approximate = site.node.op.ends_with("FastGelu")
                                      ? "tanh"
                                      : site.node.Text("approximate", "none");
  return {site.Map("gelu", {x}, {{"approximate", approximate}})};
}

// x * sigmoid(alpha * x)
Results SwishRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const double alpha =
      site.node.Float("alpha", site.node.op == "Swish" ? 1 : 1.702F);
  if (alpha == 1) return {site.Map("silu", {x})};
  const Operand scaled = site.Call("mul", {*x.value, alpha});
  return {site.Map("mul", {x, site.Map("sigmoid", {scaled})})};
}

Results LeakyReluRule(const Site& site) {
  const Operand x = site.Tensor(0);
  return Rectified(site, x,
                   With(site, "mul", x, site.node.Float("alpha", 0.01F)));
}

Results PReluRule(const Site& site) {
  const Operand x = site.Tensor(0);
  return Rectified(site, x, site.Map("mul", {x, site.Tensor(1)}));
}

Results EluRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const Operand curve = With(site, "sub", site.Map("exp", {x}), 1);
  return Rectified(site, x,
                   With(site, "mul", curve, site.node.Float("alpha", 1)));
}

Operand HardSigmoid(const Site& site, double slope, double offset) {
  const Operand line =
      With(site, "add", With(site, "mul", site.Tensor(0), slope), offset);
  return site.Call("clamp", {*line.value, 0, 1});
}

Results HardSigmoidRule(const Site& site) {
  return {HardSigmoid(site, site.node.Float("alpha", 0.2F),
                      site.node.Float("beta", 0.5))};
}

Results HardSwishRule(const Site& site) {
  return {site.Map("mul", {site.Tensor(0), HardSigmoid(site, 1.0 / 6, 0.5)})};
}

// max(x, 0) + log(1 + u), for u = exp(-|x|). What rounding 1 + u loses is added
// back.
Results SoftplusRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const Operand u = site.Map("exp", {site.Map("neg", {site.Map("abs", {x})})});
  const Operand sum = With(site, "add", u, 1);
  const Operand lost =
      site.Map("div", {site.Map("sub", {u, With(site, "sub", sum, 1)}), sum});
  return {site.Map("add", {site.Map("relu", {x}),
                           site.Map("add", {site.Map("log", {sum}), lost})})};
}

}  // namespace

std::vector<Rule> ActivationRules() {
  return {
      {"Elu", 6, 22, EluRule},
      {"Gelu", 20, 20, GeluRule},
      {"HardSigmoid", 6, 22, HardSigmoidRule},
      {"HardSwish", 14, 22, HardSwishRule},
      {"LeakyRelu", 6, 16, LeakyReluRule},
      {"PRelu", 7, 16, PReluRule},
      {"Softplus", 1, 22, SoftplusRule},
      {"Swish", 24, 24, SwishRule},
      {"com.microsoft.BiasGelu", 1, 1, GeluRule},
      {"com.microsoft.FastGelu", 1, 1, GeluRule},
      {"com.microsoft.Gelu", 1, 1, GeluRule},
      {"com.microsoft.QuickGelu", 1, 1, SwishRule},
  };
}

}  // namespace shapejit::ort
