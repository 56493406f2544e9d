// Bounds on how much it takes to write a dim out. All work on a form recurses,
// and visits a function each time that it appears.

#ifndef SHAPEJIT_SHAPE_FORM_LIMITS_H_
#define SHAPEJIT_SHAPE_FORM_LIMITS_H_

#include <cstdint>

#include "shape/dim.h"

namespace sj {

struct FormLimits {
  int64_t factors = kUnbounded;    // Symbols and functions, in the whole dim.
  int64_t functions = kUnbounded;  // In any one function, with itself.
  int64_t depth = kUnbounded;      // Of functions in one another.
};

// It stops at the first limit that is passed.
bool IsWithin(const Dim& dim, FormLimits limits);

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_FORM_LIMITS_H_
