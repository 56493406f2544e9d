// Where the time of a plan goes.

#ifndef SHAPEJIT_CPP_PROFILE_HPP_
#define SHAPEJIT_CPP_PROFILE_HPP_

#include <memory>
#include <string>
#include <vector>

#include "shapejit/cpp/error.hpp"
#include "shapejit/shapejit.h"

namespace shapejit {

// Plan::NewProfile makes one, and each run that is given it adds to it. A
// default one is none.
class Profile {
 public:
  Profile() = default;

  // The descriptions last as long as this profile.
  std::vector<sj_profile_step> Steps() const {
    std::vector<sj_profile_step> steps;
    for (sj_profile_step step{};; steps.push_back(step)) {
      detail::Check(sj_profile_get_step(get(), steps.size(), &step));
      if (step.description == nullptr) return steps;
    }
  }

  // A table of time, bytes and operations against the machine's limits.
  std::string Describe() const {
    const char* text = nullptr;
    detail::Check(sj_profile_describe(get(), &text));
    return text;
  }

  sj_profile* get() const { return handle_.get(); }

 private:
  friend class Plan;

  explicit Profile(const sj_plan* plan)
      : handle_(detail::Make(sj_profile_destroy, sj_profile_create, plan)) {}

  std::shared_ptr<sj_profile> handle_;
};

}  // namespace shapejit

#endif  // SHAPEJIT_CPP_PROFILE_HPP_
