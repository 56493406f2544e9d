#ifndef SHAPEJIT_SHAPE_QUOTIENT_H_
#define SHAPEJIT_SHAPE_QUOTIENT_H_

#include <optional>

#include "absl/types/span.h"
#include "shape/dim.h"

namespace sj {

// The product of `above` over that of `below`, rounded down. Nothing unless
// cancelling common factors leaves a positive constant below.
std::optional<Dim> QuotientOfProducts(absl::Span<const Dim> above,
                                      absl::Span<const Dim> below);

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_QUOTIENT_H_
