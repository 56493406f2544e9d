// The subcommands. Each returns what it has for standard output.

#ifndef SHAPEJIT_TOOLS_COMMANDS_H_
#define SHAPEJIT_TOOLS_COMMANDS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "ops/op.h"
#include "program/context.h"
#include "tools/words.h"

namespace sj {

// With no `output_paths`, the results are the text.
absl::StatusOr<std::string> RunOperator(
    Context& context, const std::string& device_name, const Op& op,
    const ParsedWords& words, const std::vector<std::string>& output_paths);

absl::StatusOr<std::string> InferOperator(const Op& op,
                                          const ParsedWords& words);

std::string ListDevices(Context& context);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_COMMANDS_H_
