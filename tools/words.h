// An operator's arguments as they are typed on the command line.

#ifndef SHAPEJIT_TOOLS_WORDS_H_
#define SHAPEJIT_TOOLS_WORDS_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/argument.h"
#include "ops/core/op.h"

namespace sj {

struct ParsedWords {
  std::vector<NamedArgument> arguments;
  // What each TensorArgument stands for: a file, a literal or a type.
  struct Tensor {
    std::string param;
    std::string text;
  };
  std::vector<Tensor> tensors;
};

// A word is name=value, or else a tensor or scalar in the operator's order. A
// list of tensors takes all such words, and a list of numbers is written 3,4.
// An error means that the words do not fit the operator's signature.
absl::StatusOr<ParsedWords> ParseWords(const Op& op,
                                       absl::Span<const std::string> words);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_WORDS_H_
