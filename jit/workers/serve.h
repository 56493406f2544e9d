#ifndef SHAPEJIT_JIT_WORKERS_SERVE_H_
#define SHAPEJIT_JIT_WORKERS_SERVE_H_

#include <functional>

#include "jit/workers/protocol.h"

namespace sj {

// A worker's main loop. Ends the process when the host closes the socket or
// dies, even in the middle of a compile.
[[noreturn]] void Serve(
    const std::function<CompileReply(const CompileRequest&)>& compile);

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKERS_SERVE_H_
