// This process's threads and children, as the kernel sees them.

#ifndef SHAPEJIT_TESTS_GUEST_PROCESSES_H_
#define SHAPEJIT_TESTS_GUEST_PROCESSES_H_

#include <sys/types.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <string>

namespace shapejit::guest {

// A line of a thread's or a process's status. Empty if that has gone.
inline std::string StatusOf(pid_t id, const std::string& field) {
  std::ifstream status("/proc/" + std::to_string(id) + "/status");
  const std::string start = field + ":\t";
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return "";
}

inline bool HasEnded(pid_t id) {
  const std::string state = StatusOf(id, "State");
  return state.empty() || state.starts_with('Z');
}

inline std::set<pid_t> IdsIn(const std::filesystem::path& folder) {
  std::set<pid_t> ids;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") == std::string::npos) {
      ids.insert(std::stoi(name));
    }
  }
  return ids;
}

inline std::set<pid_t> Threads() { return IdsIn("/proc/self/task"); }

inline std::set<pid_t> ThreadsSince(const std::set<pid_t>& before) {
  std::set<pid_t> ids = Threads();
  for (const pid_t id : before) ids.erase(id);
  return ids;
}

inline std::set<pid_t> Children() {
  std::set<pid_t> ids = IdsIn("/proc");
  std::erase_if(ids, [](pid_t id) {
    return StatusOf(id, "PPid") != std::to_string(getpid());
  });
  return ids;
}

}  // namespace shapejit::guest

#endif  // SHAPEJIT_TESTS_GUEST_PROCESSES_H_
