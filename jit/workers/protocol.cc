#include "jit/workers/protocol.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

namespace sj {
namespace {

// Moves values in one direction, so that each message is described only once.
class Channel {
 public:
  enum Direction : uint8_t { kSend = POLLOUT, kReceive = POLLIN };

  Channel(int socket, Direction direction, Deadline deadline)
      : socket_(socket), direction_(direction), deadline_(deadline) {}

  bool Move(CompileRequest& request) {
    return Move(request.source) && Move(request.options) &&
           Move(request.headers);
  }

  bool Move(CompileReply& reply) {
    return Move(reply.identity) && Move(reply.binary) && Move(reply.log);
  }

  bool Move(RemoteSetup& setup) {
    return Move(setup.url) && Move(setup.prefix) && Move(setup.certificates) &&
           Move(setup.region) && Move(setup.access_key) &&
           Move(setup.secret_key) && Move(setup.session_token) &&
           Move(setup.signing_key_file) && Move(setup.trusted_keys);
  }

  bool Move(Transfer& transfer) {
    return Move(transfer.name) && Move(transfer.binary) &&
           Move(transfer.trouble);
  }

  template <typename T>
  bool Move(std::vector<T>& items) {
    return MoveSize(items, kMaxListItems) &&
           std::ranges::all_of(items, [this](T& item) { return Move(item); });
  }

 private:
  bool Move(CompileRequest::Header& header) {
    return Move(header.path) && Move(header.text);
  }

  bool Move(std::string& text) {
    return MoveSize(text, kMaxStringBytes) &&
           MoveBytes(text.data(), text.size());
  }

  template <typename Container>
  bool MoveSize(Container& container, uint64_t limit) {
    uint64_t size = container.size();
    if (!MoveBytes(reinterpret_cast<char*>(&size), sizeof(size))) return false;
    if (size > limit) return false;
    container.resize(size);
    return true;
  }

  bool MoveBytes(char* data, size_t size) {
    while (size > 0) {
      const ssize_t count =
          direction_ == kSend
              ? send(socket_, data, size, MSG_DONTWAIT | MSG_NOSIGNAL)
              : recv(socket_, data, size, MSG_DONTWAIT);
      if (count > 0) {
        data += count;
        size -= count;
      } else if (count == 0 || (errno != EAGAIN && errno != EINTR) || !Wait()) {
        return false;
      }
    }
    return true;
  }

  bool Wait() const {
    pollfd watched = {.fd = socket_, .events = direction_, .revents = 0};
    return WaitForSockets(&watched, 1, deadline_);
  }

  int socket_;
  Direction direction_;
  Deadline deadline_;
};

}  // namespace

bool WaitForSockets(pollfd* sockets, size_t count, Deadline deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(
      deadline - std::chrono::steady_clock::now());
  if (left.count() <= 0) return false;
  poll(sockets, count,
       static_cast<int>(std::min<int64_t>(left.count(), INT32_MAX)));
  return true;
}

template <typename Message>
bool Send(int socket, Message message, Deadline deadline) {
  return Channel(socket, Channel::kSend, deadline).Move(message);
}

template <typename Message>
std::optional<Message> Receive(int socket, Deadline deadline) {
  Message message;
  if (Channel(socket, Channel::kReceive, deadline).Move(message))
    return message;
  return std::nullopt;
}

template bool Send(int, CompileRequest, Deadline);
template std::optional<CompileRequest> Receive(int, Deadline);
template bool Send(int, CompileReply, Deadline);
template std::optional<CompileReply> Receive(int, Deadline);
template bool Send(int, RemoteSetup, Deadline);
template std::optional<RemoteSetup> Receive(int, Deadline);
template bool Send(int, Transfer, Deadline);
template std::optional<Transfer> Receive(int, Deadline);
template bool Send(int, std::vector<Transfer>, Deadline);
template std::optional<std::vector<Transfer>> Receive(int, Deadline);

}  // namespace sj
