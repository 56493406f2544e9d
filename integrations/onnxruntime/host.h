// What a session's partitions share: the device, its threads and its memory.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HOST_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HOST_H_

#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "onnxruntime_cxx_api.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

class Host {
 public:
  // Work is cut for `num_threads`, or for the library's default if that is 0.
  // The library's warnings go to `logger`, which must outlive this.
  Host(int num_threads, Ort::Logger& logger);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  const Device& device() const { return device_; }

  // Calls `run` with a workspace that no other run is using. The kernels that
  // it launches use the intra-op threads of the session that `context` is in.
  void Run(const OrtKernelContext* context, size_t workspace_bytes,
           const std::function<void(const Tensor& workspace)>& run);

 private:
  Tensor TakeWorkspace(size_t bytes);

  int packing_threads_;
  Device device_;
  std::mutex mutex_;
  // As many as there have been runs at once.
  std::vector<Tensor> idle_workspaces_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HOST_H_
