#include "integrations/onnxruntime/keepsakes.h"

#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/pages.h"
#include "integrations/onnxruntime/weights.h"

namespace shapejit::ort {
namespace {

// Rules go by the numbers in small constants, so those are always copied.
constexpr size_t kMaxCopiedBytes = 1024;

Constant WithoutData(const Constant& x) { return {x.dtype, x.shape, nullptr}; }

Constant CopyOf(const Constant& x) {
  const auto words =
      std::make_shared<std::vector<int64_t>>(x.bytes() / sizeof(int64_t) + 1);
  if (x.bytes() > 0) std::memcpy(words->data(), x.data, x.bytes());
  UnloadFilePages(x.data, x.bytes());
  return {x.dtype, x.shape, words->data(), words};
}

}  // namespace

Keepsakes::Keepsakes(Graph& graph, const Builder& builder,
                     std::optional<Plan> plan,
                     const std::set<std::string>& passed)
    : plan_(std::move(plan)) {
  for (const std::string& name : graph.ConstantNames()) {
    const Constant& given = *graph.FindConstant(name);
    const std::optional<Builder::Literally> place = builder.FindLiteral(name);
    if (passed.contains(name)) {
      passed_.emplace(name, WithoutData(given));
    } else if (given.bytes() > kMaxCopiedBytes && plan_ && place &&
               plan_->HoldsConstant(place->index)) {
      held_.emplace(
          name, Held{WithoutData(given),
                     WithoutData(builder.literals()[place->index]), *place});
    } else {
      graph.SetConstant(name, CopyOf(given));
      continue;
    }
    graph.SetConstant(name, std::nullopt);
  }
}

Keepsakes::Loan::Loan(const Keepsakes& keepsakes, Graph& graph,
                      const std::map<std::string, const void*>& passed)
    : keepsakes_(&keepsakes), graph_(&graph) {
  for (const auto& [name, held] : keepsakes.held_)
    graph.SetConstant(name, OnNewPages(held.given));
  for (const auto& [name, constant] : keepsakes.passed_) {
    graph.SetConstant(
        name, Constant{constant.dtype, constant.shape, passed.at(name)});
  }
}

Keepsakes::Loan::~Loan() {
  for (const auto& [name, held] : keepsakes_->held_)
    graph_->SetConstant(name, std::nullopt);
  for (const auto& [name, constant] : keepsakes_->passed_)
    graph_->SetConstant(name, std::nullopt);
}

void Keepsakes::Loan::Fill() const {
  for (const auto& [name, held] : keepsakes_->held_) {
    const Constant literal = OnNewPages(held.literal);
    keepsakes_->plan_.value().ReadConstant(
        held.place.index,
        {static_cast<std::byte*>(const_cast<void*>(literal.data)),
         literal.bytes()});
    RestoreFromForm(literal, held.place.transposed,
                    *graph_->FindConstant(name));
  }
}

}  // namespace shapejit::ort
