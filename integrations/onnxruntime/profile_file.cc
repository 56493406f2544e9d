#include "integrations/onnxruntime/profile_file.h"

#include <cerrno>
#include <exception>
#include <system_error>

namespace shapejit::ort {
namespace {

std::string LastSystemError() { return std::generic_category().message(errno); }

}  // namespace

ProfileFile::ProfileFile(std::string path, const Ort::Logger& logger)
    : path_(std::move(path)),
      logger_(logger),
      file_(std::fopen(path_.c_str(), "ae"), std::fclose) {
  if (file_ != nullptr) return;
  const std::string cause = LastSystemError();
  throw Error(SJ_ERROR_VALUE,
              "profile_file '" + path_ + "' cannot be opened: " + cause);
}

ProfileFile::~ProfileFile() {
  try {
    Write();
  } catch (const std::exception& error) {
    ORT_CXX_LOGF_NOEXCEPT(logger_, ORT_LOGGING_LEVEL_WARNING,
                          "shapejit cannot write its profile to '%s': %s",
                          path_.c_str(), error.what());
  }
}

void ProfileFile::Write() const {
  std::string text;
  for (const auto& [title, profile] : profiles_) {
    const std::vector<sj_profile_step> steps = profile.Steps();
    if (steps.empty() || steps.front().runs == 0) continue;
    text.append(title).append("\n").append(profile.Describe()).append("\n");
  }
  if (std::fputs(text.c_str(), file_.get()) < 0 ||
      std::fflush(file_.get()) != 0) {
    throw Error(SJ_ERROR_VALUE, LastSystemError());
  }
}

}  // namespace shapejit::ort
