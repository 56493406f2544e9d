// The subcommands. Each returns what it has for standard output.

#ifndef SHAPEJIT_TOOLS_COMMANDS_H_
#define SHAPEJIT_TOOLS_COMMANDS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "ops/core/op.h"
#include "session/runtime.h"
#include "tools/words.h"

namespace sj {

// With no `output_paths`, the results are the text.
absl::StatusOr<std::string> RunOperator(
    Runtime& runtime, const std::string& device_name, const Op& op,
    const ParsedWords& words, const std::vector<std::string>& output_paths);

absl::StatusOr<std::string> InferOperator(const Op& op,
                                          const ParsedWords& words);

std::string ListDevices(Runtime& runtime);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_COMMANDS_H_
