// What the host and a compiler worker say to each other: one request, then one
// reply, over a socket. Both sides come from the same build.

#ifndef SHAPEJIT_JIT_WORKERS_PROTOCOL_H_
#define SHAPEJIT_JIT_WORKERS_PROTOCOL_H_

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace sj {

using Deadline = std::chrono::steady_clock::time_point;

// A worker that has had no request for this long exits, which gives its memory
// back and lets a host that waits for all its children go on.
inline constexpr std::chrono::seconds kWorkerIdleTime(10);

// A worker's end of the socket.
inline constexpr int kWorkerSocket = 3;

struct CompileRequest {
  struct Header {
    std::string path;  // As #include spells it.
    std::string text;
  };

  std::string source;
  std::vector<std::string> options;
  std::vector<Header> headers;
};

struct CompileReply {
  // The Toolchain::identity of the compiler that answered.
  std::string identity;
  std::string binary;  // Empty if the compile failed.
  std::string log;
};

// Polls for a while. False once the deadline has passed.
bool WaitForSockets(pollfd* sockets, size_t count, Deadline deadline);

// These fail if the other side is gone, speaks nonsense or misses the deadline.
// They never raise SIGPIPE.
bool Send(int socket, const CompileRequest& request, Deadline deadline);
bool Send(int socket, const CompileReply& reply, Deadline deadline);
std::optional<CompileRequest> ReceiveRequest(int socket, Deadline deadline);
std::optional<CompileReply> ReceiveReply(int socket, Deadline deadline);

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKERS_PROTOCOL_H_
