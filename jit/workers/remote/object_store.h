#ifndef SHAPEJIT_JIT_WORKERS_REMOTE_OBJECT_STORE_H_
#define SHAPEJIT_JIT_WORKERS_REMOTE_OBJECT_STORE_H_

#include <curl/curl.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "jit/workers/protocol.h"

namespace sj::remote {

// Gets and puts named objects on an HTTP server or in S3, many at a time.
class ObjectStore {
 public:
  struct Answer {
    std::optional<std::string> object;  // If one was asked for, and is there.
    std::string trouble;                // It has no secret.
  };
  using Done = std::function<void(Answer)>;

  explicit ObjectStore(RemoteSetup setup);
  ObjectStore(const ObjectStore&) = delete;
  ObjectStore& operator=(const ObjectStore&) = delete;
  ~ObjectStore();

  void Get(const std::string& name, Done done);
  void Put(const std::string& name, const std::string& object, Done done);

  bool IsBusy() const { return !requests_.empty(); }

  // Works until there is news, here or on `others`, or for at most `timeout`.
  // Calls `done` for what has ended.
  void Work(std::span<curl_waitfd> others, std::chrono::milliseconds timeout);

 private:
  class Request;

  void Begin(std::unique_ptr<Request> request);
  std::string UrlOf(const std::string& name) const {
    return folder_ + name + query_;
  }

  const RemoteSetup setup_;
  std::string folder_;  // A URL that ends with a slash.
  std::string query_;   // It may be a token of access.
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::map<CURL*, std::unique_ptr<Request>> requests_;
};

}  // namespace sj::remote

#endif  // SHAPEJIT_JIT_WORKERS_REMOTE_OBJECT_STORE_H_
