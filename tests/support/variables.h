#ifndef SHAPEJIT_TESTS_SUPPORT_VARIABLES_H_
#define SHAPEJIT_TESTS_SUPPORT_VARIABLES_H_

#include <cstdlib>
#include <optional>
#include <string>

namespace sj {

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), /*replace=*/1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() {
    old_ ? setenv(name_, old_->c_str(), /*replace=*/1) : unsetenv(name_);
  }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_SUPPORT_VARIABLES_H_
