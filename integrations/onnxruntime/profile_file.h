// The file to which a session adds its profile when it ends.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PROFILE_FILE_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PROFILE_FILE_H_

#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "onnxruntime_cxx_api.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

class ProfileFile {
 public:
  // Opens it now, so that a bad path is an error before any run. A failure to
  // write goes to `logger`, which must outlive the session.
  ProfileFile(std::string path, const Ort::Logger& logger);
  ProfileFile(const ProfileFile&) = delete;
  ProfileFile& operator=(const ProfileFile&) = delete;
  // Writes a table for each profile that has had a run.
  ~ProfileFile();

  // May be called by many threads at once.
  void Add(std::string title, Profile profile) {
    const std::scoped_lock lock(mutex_);
    profiles_.emplace_back(std::move(title), std::move(profile));
  }

 private:
  void Write() const;

  std::string path_;
  Ort::Logger logger_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::mutex mutex_;
  std::vector<std::pair<std::string, Profile>> profiles_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PROFILE_FILE_H_
