// Reads the text form of tensor types.
//
//   type     = dtype "[" [dim {"," dim}] "]"
//   dim      = "-1" | name {("<=" | ">=" | "%") integer} | sum
//   sum      = ["-"] product {("+" | "-") product}
//   product  = factor {"*" factor}
//   factor   = integer | name | "(" sum ")" | function "(" sum {"," sum} ")"
//            | "scale" "(" sum "," number ")"
//   function = "floordiv" | "ceildiv" | "max" | "broadcast"

#ifndef SHAPEJIT_SHAPE_PARSER_H_
#define SHAPEJIT_SHAPE_PARSER_H_

#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "shape/dim.h"
#include "shape/tensor_type.h"

namespace sj {

inline constexpr size_t kMaxTypeTextBytes = 1024;

// Types that are parsed with one table share the symbols that they name.
using SymbolTable = std::map<std::string, Dim>;

// Each -1 becomes a fresh symbol. New names are added to `symbols`, which an
// error leaves as it was.
absl::StatusOr<TensorType> ParseTensorType(absl::string_view text,
                                           SymbolTable& symbols);

// Reads one name with its bounds, as in "past<=4096". A new name is added to
// `symbols`.
absl::StatusOr<Dim> ParseSymbol(absl::string_view text, SymbolTable& symbols);

// Refuses a dim that has more terms or factors than a text may.
absl::Status CheckComplexity(const Dim& dim);

// Reads sums that are joined by commas, within brackets or not, as in
// "n,2*m,-1". They may be negative, and may name only the given symbols.
absl::StatusOr<Shape> ParseDims(absl::string_view text,
                                const SymbolTable& symbols);

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_PARSER_H_
