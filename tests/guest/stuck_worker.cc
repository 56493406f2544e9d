// A compiler worker whose first compile never ends. Once that has begun, the
// file that its argument names holds its process id.

#include <unistd.h>

#include <fstream>

#include "jit/workers/serve.h"

int main(int /*argc*/, char** argv) {
  sj::Serve([&](const sj::CompileRequest& /*request*/) -> sj::CompileReply {
    std::ofstream(argv[1]) << getpid() << '\n';
    while (true) pause();
  });
}
