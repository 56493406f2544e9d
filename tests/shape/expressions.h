// Random dims, each with an evaluator that shares no code with shape/.

#ifndef SHAPEJIT_TESTS_SHAPE_EXPRESSIONS_H_
#define SHAPEJIT_TESTS_SHAPE_EXPRESSIONS_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>

#include "shape/dim.h"
#include "tests/support/random.h"

namespace sj {

struct Expression {
  Dim dim;
  std::function<int64_t(const Bindings&)> evaluate;
};

// Values stay small enough never to overflow, and to be exact as doubles.
class Expressions {
 public:
  explicit Expressions(uint64_t seed) : random_(seed) {}

  const std::array<Dim, 4>& symbols() const { return symbols_; }

  Bindings Bind() {
    const std::array values = {random_.Between(0, random_.OneIn(2) ? 2 : 40),
                               random_.Between(0, 3), random_.Between(1, 6),
                               4 * random_.Between(0, 5)};
    Bindings bindings;
    for (size_t i = 0; i < values.size(); ++i) {
      bindings[symbols_[i].symbol()->id] = values[i];
    }
    return bindings;
  }

  Expression Make(int depth) {
    if (depth == 0 || random_.OneIn(6)) return Leaf();
    const Expression a = Make(depth - 1);
    const Expression b = Make(depth - 1);
    const int64_t k = random_.Between(1, 5);
    const auto of = [&](const Dim& dim, auto apply) {
      return Expression{dim, [=](const Bindings& bindings) {
                          return static_cast<int64_t>(
                              apply(static_cast<double>(a.evaluate(bindings)),
                                    static_cast<double>(b.evaluate(bindings))));
                        }};
    };
    switch (random_.Between(0, 8)) {
      case 0:
        return of(a.dim + b.dim, std::plus());
      case 1:
        return of(a.dim - b.dim, std::minus());
      case 2:
        return of(a.dim * b.dim, std::multiplies());
      case 3:
        return of(FloorDiv(a.dim, k),
                  [k](double x, double) { return std::floor(x / k); });
      case 4:
        return of(CeilDiv(a.dim, k),
                  [k](double x, double) { return std::ceil(x / k); });
      case 5:
        return of(Max(a.dim, b.dim), std::ranges::max);
      case 6:
        return of(Min(a.dim, b.dim), std::ranges::min);
      case 7: {
        const double factor = random_.Pick(kFactors);
        return of(Scale(a.dim, factor), [factor](double x, double) {
          return std::floor(x * factor);
        });
      }
      default:
        return of(BroadcastOf(a.dim, b.dim), [](double x, double y) {
          return x * y == 0 ? 0 : std::max(x, y);
        });
    }
  }

 private:
  static constexpr std::array kFactors = {0.1, 1.0 / 3, 0.5, 0.7, 1.5, 2.0};

  Expression Leaf() {
    if (random_.OneIn(3)) {
      const int64_t value = random_.Between(-2, 6);
      return {value, [value](const Bindings&) { return value; }};
    }
    const Dim symbol = random_.Pick(symbols_);
    return {symbol, [id = symbol.symbol()->id](const Bindings& bindings) {
              return bindings.at(id);
            }};
  }

  Random random_;
  std::array<Dim, 4> symbols_ = {Dim::Symbol("n"), Dim::Symbol("m"),
                                 Dim::Symbol("small", {1, 6}),
                                 Dim::Symbol("quad", {}, 4)};
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_SHAPE_EXPRESSIONS_H_
