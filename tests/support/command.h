#ifndef SHAPEJIT_TESTS_SUPPORT_COMMAND_H_
#define SHAPEJIT_TESTS_SUPPORT_COMMAND_H_

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/concurrency.h"
#include "tests/support/files.h"

namespace sj {

struct CommandResult {
  int status;
  std::string out;
  std::string err;
};

// Runs a program, with no shell. `prepare` is called in its process first.
inline CommandResult RunCommand(std::vector<std::string> words,
                                const std::function<void()>& prepare = {}) {
  const TempFolder folder;
  const int status = ExitStatusOf(StartChild([&] {
    dup2(creat((folder / "out").c_str(), 0600), STDOUT_FILENO);
    dup2(creat((folder / "err").c_str(), 0600), STDERR_FILENO);
    if (prepare) prepare();
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(),
                           [](std::string& word) { return word.data(); });
    execv(argv[0], argv.data());
    _exit(127);
  }));
  return {status, ReadFile(folder / "out"), ReadFile(folder / "err")};
}

}  // namespace sj

#endif  // SHAPEJIT_TESTS_SUPPORT_COMMAND_H_
