#include "program/describe.h"

namespace sj {

std::string Describe(const Schedule& schedule) {
  std::string text;
  for (const Schedule::Step& step : schedule.steps) {
    absl::StrAppend(&text, step.description, "\n");
  }
  return text;
}

}  // namespace sj
