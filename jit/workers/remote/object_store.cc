#include "jit/workers/remote/object_store.h"

#include <unistd.h>

#include <new>
#include <sstream>
#include <utility>

#include "jit/workers/remote/signing.h"

namespace sj::remote {
namespace {

// libcurl's options are of this type.
using Long = long;  // NOLINT(google-runtime-int)

constexpr Long kMostConnections = 16;
// It ends an upload that the host no longer waits for.
constexpr Long kTimeoutSeconds = 30;

std::string Take(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
  if (text == nullptr) throw std::bad_alloc();
  return text;
}

// Each part is escaped as S3's signatures need, and has a slash after it.
std::string EscapeFolders(const std::string& path) {
  std::string escaped;
  std::istringstream parts(path);
  for (std::string part; std::getline(parts, part, '/');) {
    if (part.empty()) continue;
    escaped += Take(curl_easy_escape(nullptr, part.c_str(), 0)) + "/";
  }
  return escaped;
}

// A libcurl that travels with us cannot know where this system keeps them.
const char* SystemCertificates() {
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

}  // namespace

class ObjectStore::Request {
 public:
  // With an `upload` it is a PUT.
  Request(const RemoteSetup& setup, const std::string& url,
          const std::string* upload, Done done)
      : uploads_(upload != nullptr), done_(std::move(done)) {
    if (easy_ == nullptr) throw std::bad_alloc();
    Set(CURLOPT_URL, url.c_str());
    Set(CURLOPT_USERAGENT, "shapejit");
    Set(CURLOPT_TIMEOUT, kTimeoutSeconds);
    Set(CURLOPT_WRITEFUNCTION, &Append);
    Set(CURLOPT_WRITEDATA, &body_);
    const char* const certificates = setup.certificates.empty()
                                         ? SystemCertificates()
                                         : setup.certificates.c_str();
    Set(CURLOPT_PROXY_CAPATH, nullptr);
    Set(CURLOPT_PROXY_CAINFO, certificates);
    Set(CURLOPT_CAPATH, nullptr);
    Set(CURLOPT_CAINFO, certificates);
    if (uploads_) {
      Set(CURLOPT_CUSTOMREQUEST, "PUT");
      Set(CURLOPT_POSTFIELDSIZE, static_cast<Long>(upload->size()));
      Set(CURLOPT_COPYPOSTFIELDS, upload->data());
      AddHeader("Content-Type: application/octet-stream");
    }
    if (!setup.access_key.empty()) {
      Set(CURLOPT_AWS_SIGV4, ("aws:amz:" + setup.region + ":s3").c_str());
      Set(CURLOPT_USERNAME, setup.access_key.c_str());
      Set(CURLOPT_PASSWORD, setup.secret_key.c_str());
      AddHeader("x-amz-content-sha256: " +
                Sha256InHex(uploads_ ? *upload : ""));
      if (!setup.session_token.empty()) {
        AddHeader("x-amz-security-token: " + setup.session_token);
      }
    }
    Set(CURLOPT_HTTPHEADER, headers_.get());
  }

  CURL* handle() const { return easy_.get(); }

  void Finish(CURLcode result) { done_(AnswerFor(result)); }

 private:
  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(handle(), option, value);
  }

  void AddHeader(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  static size_t Append(char* data, size_t /*one*/, size_t bytes, void* to) {
    std::string& body = *static_cast<std::string*>(to);
    if (body.size() + bytes > kMaxStringBytes) return 0;
    body.append(data, bytes);
    return bytes;
  }

  // Nothing that the server said is passed on, but for its status. Nor are
  // libcurl's details, which may quote a proxy's password.
  Answer AnswerFor(CURLcode result) {
    if (result == CURLE_WRITE_ERROR) {
      return {.trouble = "the server sent more than an entry may have"};
    }
    if (result != CURLE_OK) return {.trouble = curl_easy_strerror(result)};
    Long status = 0;
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
    if (!uploads_ && status == 200) return {.object = std::move(body_)};
    if (uploads_ ? status / 100 == 2 : status == 404) return {};
    return {.trouble = std::string("the server answered a ") +
                       (uploads_ ? "PUT" : "GET") + " with status " +
                       std::to_string(status)};
  }

  bool uploads_;
  Done done_;
  std::string body_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(),
                                                            curl_easy_cleanup};
};

ObjectStore::ObjectStore(RemoteSetup setup)
    : setup_(std::move(setup)), multi_(curl_multi_init(), curl_multi_cleanup) {
  // Not by libcurl's parts of a URL, which respell the escapes that S3 signs.
  const std::string url = setup_.url.substr(0, setup_.url.find('#'));
  folder_ = url.substr(0, url.find('?'));
  query_ = url.substr(folder_.size());
  if (!folder_.ends_with('/')) folder_ += '/';
  folder_ += EscapeFolders(setup_.prefix);
  curl_multi_setopt(multi_.get(), CURLMOPT_MAX_HOST_CONNECTIONS,
                    kMostConnections);
}

ObjectStore::~ObjectStore() = default;

void ObjectStore::Get(const std::string& name, Done done) {
  Begin(
      std::make_unique<Request>(setup_, UrlOf(name), nullptr, std::move(done)));
}

void ObjectStore::Put(const std::string& name, const std::string& object,
                      Done done) {
  Begin(
      std::make_unique<Request>(setup_, UrlOf(name), &object, std::move(done)));
}

void ObjectStore::Work(std::span<curl_waitfd> others,
                       std::chrono::milliseconds timeout) {
  curl_multi_poll(multi_.get(), others.data(), others.size(),
                  static_cast<int>(timeout.count()), nullptr);
  int count = 0;
  curl_multi_perform(multi_.get(), &count);
  while (const CURLMsg* news = curl_multi_info_read(multi_.get(), &count)) {
    const CURLcode result = news->data.result;
    const auto ended = requests_.extract(news->easy_handle);
    curl_multi_remove_handle(multi_.get(), ended.key());
    ended.mapped()->Finish(result);
  }
}

void ObjectStore::Begin(std::unique_ptr<Request> request) {
  CURL* const handle = request->handle();
  requests_.emplace(handle, std::move(request));
  curl_multi_add_handle(multi_.get(), handle);
}

}  // namespace sj::remote
