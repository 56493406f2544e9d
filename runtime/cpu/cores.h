// How much of the machine this process may use.

#ifndef SHAPEJIT_RUNTIME_CPU_CORES_H_
#define SHAPEJIT_RUNTIME_CPU_CORES_H_

#include <sched.h>
#include <sys/types.h>

#include <array>

namespace sj {

class CoreSet {
 public:
  // Those of the main thread, since any other may be pinned. If an OpenMP
  // runtime has pinned that one too, those that the runtime shares out.
  static CoreSet OfProcess();
  // 0 is the calling thread. Empty if the system does not say.
  static CoreSet OfThread(pid_t thread);

  void Add(int core) { CPU_SET_S(core, sizeof(bits_), bits_.data()); }
  int count() const { return CPU_COUNT_S(sizeof(bits_), bits_.data()); }

  // Lets the thread run on just these. Does nothing if the system refuses.
  void ApplyTo(pid_t thread) const;

  bool operator==(const CoreSet& other) const {
    return CPU_EQUAL_S(sizeof(bits_), bits_.data(), other.bits_.data());
  }

 private:
  // Linux has up to 8,192 cores, and refuses a set that is short of its own.
  std::array<cpu_set_t, 8> bits_ = {};
};

// How many threads can be busy all the time: one for each core of the process,
// but no more than its CPU quota pays for. At least 1.
int UsableCores();

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_CORES_H_
