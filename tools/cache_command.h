#ifndef SHAPEJIT_TOOLS_CACHE_COMMAND_H_
#define SHAPEJIT_TOOLS_CACHE_COMMAND_H_

#include <CLI/CLI.hpp>

namespace sj {

// Adds `cache list|verify|prune|clear`, which set `exit_status` when they run.
void AddCacheCommand(CLI::App& app, int& exit_status);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_CACHE_COMMAND_H_
