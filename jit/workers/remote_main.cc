// The worker that holds libcurl and libsodium. It signs what it uploads, and
// passes on only what a trusted key has signed.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <exception>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "jit/workers/remote/object_store.h"
#include "jit/workers/remote/signing.h"
#include "jit/workers/serve.h"

namespace sj::remote {
namespace {

using Clock = std::chrono::steady_clock;

Deadline Soon() { return Clock::now() + kWorkerIdleTime; }

class Courier {
 public:
  explicit Courier(const RemoteSetup& setup) : store_(setup) {
    for (const std::string& key : setup.trusted_keys) {
      trusted_.push_back(ParsePublicKey(key));
    }
    if (setup.signing_key_file.empty()) return;
    try {
      TakeSigningKey(setup.signing_key_file);
    } catch (const std::runtime_error& refusal) {
      if (trusted_.empty()) throw;
      why_unsigned_ = refusal.what();  // It can still read.
    }
  }

  // Until it is idle, or the host has gone and its uploads are done.
  void Serve() {
    constexpr std::chrono::seconds kTick(1);
    for (Deadline idle = Soon(); Clock::now() < idle;) {
      if (store_.IsBusy() || !replies_.empty()) idle = Soon();
      curl_waitfd host = {.fd = kWorkerSocket, .events = CURL_WAIT_POLLIN};
      if (!replies_.empty()) host.events |= CURL_WAIT_POLLOUT;
      store_.Work({&host, 1}, kTick);
      if ((host.revents & CURL_WAIT_POLLOUT) != 0) {
        Send(kWorkerSocket, std::move(replies_.front()), Soon());
        replies_.pop_front();
      }
      if ((host.revents & CURL_WAIT_POLLIN) == 0) continue;
      const auto all = Receive<std::vector<Transfer>>(kWorkerSocket, Soon());
      if (!all) break;
      for (const Transfer& transfer : *all) Begin(transfer);
    }
    while (uploads_ > 0) store_.Work({}, kTick);
  }

 private:
  void TakeSigningKey(const std::string& file) {
    const SigningKey key = SigningKey::Read(file);
    if (trusted_.empty()) trusted_.push_back(key.public_key());
    // Its uploads would replace good entries with ones that nobody loads.
    if (std::ranges::count(trusted_, key.public_key()) == 0) {
      throw std::runtime_error(
          "SHAPEJIT_REMOTE_TRUSTED_KEYS lacks the public key of "
          "SHAPEJIT_REMOTE_SIGNING_KEY, which is " +
          ToHex(key.public_key()));
    }
    signing_key_ = key;
  }

  void Begin(const Transfer& transfer) {
    const std::string& name = transfer.name;
    if (transfer.binary.empty()) {
      return store_.Get(name, [this, name](ObjectStore::Answer answer) {
        Reply(name, std::move(answer));
      });
    }
    if (!signing_key_) return Reply(name, {.trouble = why_unsigned_});
    ++uploads_;
    store_.Put(name, signing_key_->Sign(name, transfer.binary),
               [this, name](ObjectStore::Answer answer) {
                 --uploads_;
                 Reply(name, std::move(answer));
               });
  }

  void Reply(const std::string& name, ObjectStore::Answer answer) {
    Transfer reply = {.name = name, .trouble = std::move(answer.trouble)};
    try {
      if (answer.object) reply.binary = Verify(name, *answer.object, trusted_);
    } catch (const std::runtime_error& refusal) {
      reply.trouble = refusal.what();
    }
    replies_.push_back(std::move(reply));
  }

  ObjectStore store_;
  std::vector<PublicKey> trusted_;
  std::optional<SigningKey> signing_key_;
  std::string why_unsigned_ = "there is no signing key";
  int uploads_ = 0;
  // A host may be long in reading them, and transfers must not wait for that.
  std::deque<Transfer> replies_;
};

// `shapejit cache keygen` becomes this.
int MakeKey(const std::string& file) {
  try {
    std::cout << ToHex(SigningKey::Generate(file).public_key()) << '\n';
    if (std::cout.flush()) return EXIT_SUCCESS;
    std::cerr << "shapejit: cannot write to standard output\n";
  } catch (const std::runtime_error& failure) {
    std::cerr << "shapejit: " << failure.what() << '\n';
  }
  return EXIT_FAILURE;
}

[[noreturn]] void Serve() {
  CloseInheritedFiles();
  const auto setup = Receive<RemoteSetup>(kWorkerSocket, Soon());
  if (!setup) Quit(kNotForUsers);
  (void)std::signal(SIGPIPE, SIG_IGN);
#ifdef SHAPEJIT_STANDALONE
  // The OpenSSL that travels with us would look where it was built, and whoever
  // can write there could have it load a library.
  setenv("OPENSSL_CONF", "/dev/null", /*replace=*/1);
#endif
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    Quit("libcurl cannot start");
  }
  Courier courier(*setup);
  courier.Serve();
  // Cleaning up would wait for a name that is still being resolved.
  _exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace sj::remote

int main(int argc, char** argv) {
  try {
    if (sodium_init() < 0) sj::Quit("libsodium cannot start");
    if (argc == 2) return sj::remote::MakeKey(argv[1]);
    sj::remote::Serve();
  } catch (const std::exception& failure) {
    sj::Quit(failure.what());
  }
}
