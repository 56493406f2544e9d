#ifndef SHAPEJIT_JIT_OPTIONS_H_
#define SHAPEJIT_JIT_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/logger.h"
#include "jit/worker_pool.h"
#include "jit/workers/protocol.h"

namespace sj {

struct JitOptions {
  std::filesystem::path cache_folder;  // Empty for no disk cache.
  int64_t cache_max_bytes = int64_t{1} << 30;
  std::vector<std::filesystem::path> bundles;
  RemoteSetup remote;  // With no URL, there is no remote cache.
  // How many modules stay loaded, and binaries stay in memory, that nothing
  // uses.
  size_t max_idle_kernels = 256;
  std::filesystem::path worker_folder = DefaultWorkerFolder();
  bool allow_compile = true;
  std::chrono::milliseconds compile_timeout = std::chrono::minutes(1);
  Logger logger;
};

struct JitStats {
  int64_t compiles = 0;
  int64_t disk_hits = 0;
  int64_t memory_hits = 0;
  double compile_seconds = 0;  // Compiles that overlap count each in full.
  int64_t bundle_hits = 0;
  int64_t remote_hits = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_OPTIONS_H_
