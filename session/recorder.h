#ifndef SHAPEJIT_SESSION_RECORDER_H_
#define SHAPEJIT_SESSION_RECORDER_H_

#include <chrono>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/digest.h"
#include "base/logger.h"
#include "base/per_process.h"
#include "base/status.h"
#include "graph/manifest/manifest.h"
#include "graph/program.h"

namespace sj {

// Turns the plans that a runtime prepares into manifest entries.
//
// An entry is in the file before its plan first runs, and the file is replaced
// in one step under a lock. So any number of threads and processes may record
// into it, and may be killed at any time.
class Recorder {
 public:
  // Makes sure that there is a manifest at `path` that can be added to, and
  // returns the path to give the constructor.
  static absl::StatusOr<std::filesystem::path> Start(const std::string& path);

  // An empty path is for no recording. `patience` bounds a wait for the lock.
  Recorder(std::filesystem::path path, Logger logger,
           std::chrono::milliseconds patience = std::chrono::seconds(5))
      : path_(std::move(path)),
        logger_(std::move(logger)),
        patience_(patience) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Takes how preparing the program ended, and returns the same, but that a
  // miss then names the entry that it needs. Trouble with the file costs one
  // warning, and the entry goes to its WaitingEntries. If that fails too, it is
  // tried again with the next, and at the end.
  absl::Status Note(const Program& program, Coverage coverage,
                    const absl::Status& prepared);

 private:
  struct State {
    std::mutex mutex;
    std::set<Digest> seen;
    std::vector<std::string> unwritten;
    EntryAdder adder;
    bool failing = false;
    bool warned_of_waiting = false;
    bool warned_of_loss = false;
  };

  void Record(const Program& program, Coverage coverage);
  // Adds the unwritten entries to the file, or else sets them aside. The error
  // says what became of them.
  absl::Status Flush(State& state) const;

  const std::filesystem::path path_;
  const Logger logger_;
  const std::chrono::milliseconds patience_;
  PerProcess<State> state_;
};

}  // namespace sj

#endif  // SHAPEJIT_SESSION_RECORDER_H_
