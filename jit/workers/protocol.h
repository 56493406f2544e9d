// What the host and its workers say to each other, over a socket. Both sides
// come from the same build.
//
// A compiler answers each CompileRequest with a CompileReply. The worker for a
// remote cache takes a RemoteSetup and then lists of Transfers, and answers
// each Transfer by itself as soon as it is done.

#ifndef SHAPEJIT_JIT_WORKERS_PROTOCOL_H_
#define SHAPEJIT_JIT_WORKERS_PROTOCOL_H_

#include <poll.h>

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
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

inline constexpr uint64_t kMaxStringBytes = uint64_t{32} << 20;
inline constexpr uint64_t kMaxListItems = 4096;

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

// It has secrets, and so is neither logged nor put on a command line.
struct RemoteSetup {
  std::string url;           // With http or https.
  std::string prefix;        // More of its path, which is yet to be escaped.
  std::string certificates;  // A file, or empty for the system's.

  // If there is an access key, requests are signed as S3 asks.
  std::string region;
  std::string access_key;
  std::string secret_key;
  std::string session_token;

  std::string signing_key_file;
  // In hex. If there are none, the signing key's own is trusted.
  std::vector<std::string> trusted_keys;

  friend auto operator<=>(const RemoteSetup&, const RemoteSetup&) = default;
};

// A request with a binary uploads that, and one without asks for it. A reply
// has a binary only if a trusted key signed it under this name.
struct Transfer {
  std::string name;
  std::string binary;
  std::string trouble;  // A plain miss has none.
};

// Polls for a while. False once the deadline has passed.
bool WaitForSockets(pollfd* sockets, size_t count, Deadline deadline);

// These fail if the other side is gone, speaks nonsense or misses the deadline.
// They never raise SIGPIPE.
template <typename Message>
bool Send(int socket, Message message, Deadline deadline);
template <typename Message>
std::optional<Message> Receive(int socket, Deadline deadline);

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKERS_PROTOCOL_H_
