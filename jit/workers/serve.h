#ifndef SHAPEJIT_JIT_WORKERS_SERVE_H_
#define SHAPEJIT_JIT_WORKERS_SERVE_H_

#include <functional>

#include "jit/workers/protocol.h"

namespace sj {

inline constexpr const char* kNotForUsers =
    "This program is started by the shapejit library.";

// Prints the message and ends the process with status 2.
[[noreturn]] void Quit(const char* message);

// A worker's first step: it must not hold the host's files and sockets open.
// Before glibc 2.34, the host has no way to keep them back.
void CloseInheritedFiles();

// Drops every variable but TMPDIR. Compilers take options from many, and the
// cache's key would know nothing of those.
void ResetEnvironment();

// A worker's main loop. Ends the process when the host closes the socket or
// dies, even in the middle of a compile.
[[noreturn]] void Serve(
    const std::function<CompileReply(const CompileRequest&)>& compile);

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKERS_SERVE_H_
