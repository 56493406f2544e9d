#include "runtime/cpu/cores.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "runtime/cpu/quota.h"

namespace sj {
namespace {

bool OpenMpMayPin() {
  return std::ranges::any_of(
      std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                 "KMP_AFFINITY"},
      [](const char* name) {
        const char* const value = std::getenv(name);
        return value != nullptr && !absl::EqualsIgnoreCase(value, "false") &&
               !absl::EqualsIgnoreCase(value, "disabled");
      });
}

// The loaded file at `index` among those that are named as OpenMP runtimes are,
// or null. Python's packages load theirs privately, under names such as
// libgomp-a34b3233.so.1.
const char* OpenMpRuntimeAt(int index) {
  struct Search {
    int skip;
    const char* found = nullptr;
  } search = {index};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* argument) {
        auto& [skip, found] = *static_cast<Search*>(argument);
        for (const char* name : {"/libgomp", "/libomp", "/libiomp"}) {
          if (absl::StrContains(object->dlpi_name, name) && skip-- == 0) {
            found = object->dlpi_name;
            return 1;
          }
        }
        return 0;
      },
      &search);
  return search.found;
}

using Library = std::unique_ptr<void, int (*)(void*)>;

std::vector<Library> OpenMpRuntimes() {
  std::vector<Library> runtimes;
  for (int i = 0; const char* const file = OpenMpRuntimeAt(i); ++i) {
    Library runtime(dlopen(file, RTLD_LAZY | RTLD_NOLOAD), dlclose);
    if (runtime != nullptr) runtimes.push_back(std::move(runtime));
  }
  return runtimes;
}

// LLVM's and Intel's do. GNU's starts when it is loaded.
bool StartsLazily(const Library& runtime) {
  return dlsym(runtime.get(), "__kmpc_fork_call") != nullptr;
}

template <typename Function>
Function* FunctionIn(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// A runtime draws its places from the cores that the process had, and pins the
// main thread to the first. If `pinned` is that place, this gives all of them.
CoreSet UndoPinning(void* runtime, const CoreSet& pinned) {
  const auto count = FunctionIn<int()>(runtime, "omp_get_num_places");
  const auto size = FunctionIn<int(int)>(runtime, "omp_get_place_num_procs");
  const auto list =
      FunctionIn<void(int, int*)>(runtime, "omp_get_place_proc_ids");
  if (count == nullptr || size == nullptr || list == nullptr) return pinned;
  // LLVM's runtime pins a thread at that thread's first question.
  const absl::Cleanup restore = [own = CoreSet::OfThread(0)] {
    own.ApplyTo(0);
  };
  CoreSet all;
  for (int place = 0; place < count(); ++place) {
    std::vector<int> cores(size(place));
    list(place, cores.data());
    for (const int core : cores) all.Add(core);
    if (place == 0 && all != pinned) return pinned;
  }
  return all.count() > 0 ? all : pinned;
}

}  // namespace

CoreSet CoreSet::OfProcess() {
  const CoreSet own = OfThread(getpid());
  if (!OpenMpMayPin() || own.count() >= sysconf(_SC_NPROCESSORS_ONLN)) {
    return own;
  }
  const std::vector<Library> runtimes = OpenMpRuntimes();
  // A question starts such a runtime, and a second one that starts aborts.
  const bool may_start = std::ranges::count_if(runtimes, StartsLazily) == 1;
  for (const Library& runtime : runtimes) {
    if (StartsLazily(runtime) && !may_start) continue;
    if (CoreSet all = UndoPinning(runtime.get(), own); all != own) return all;
  }
  return own;
}

CoreSet CoreSet::OfThread(pid_t thread) {
  CoreSet cores;
  sched_getaffinity(thread, sizeof(cores.bits_), cores.bits_.data());
  return cores;
}

void CoreSet::ApplyTo(pid_t thread) const {
  sched_setaffinity(thread, sizeof(bits_), bits_.data());
}

int UsableCores() {
  const int cores = std::max(CoreSet::OfProcess().count(), 1);
  return std::min(cores, CpuQuota().value_or(cores));
}

}  // namespace sj
