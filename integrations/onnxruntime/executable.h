// A partition that is ready to run.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXECUTABLE_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXECUTABLE_H_

#include <cstddef>
#include <mutex>
#include <string>
#include <vector>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/host.h"
#include "onnxruntime_cxx_api.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

class Executable : public OrtNodeComputeInfo {
 public:
  // Compiles every kernel. `passed` names the inputs of the node that stands
  // for the partition. `host` must outlive this.
  Executable(Host& host, Builder& builder,
             const std::vector<std::string>& passed, bool profiled);

  std::string Describe() const { return plan_.Describe(); }
  // Of all its runs, if it is profiled.
  const Profile& profile() const { return profile_; }

 private:
  // May be called by many threads at once.
  void Run(OrtKernelContext* context) const;

  Host* host_;
  Plan plan_;
  Profile profile_;
  mutable std::once_flag limits_measured_;
  std::vector<PassedInput> inputs_;
  // For each of the plan's inputs, its place in the node's.
  std::vector<size_t> places_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXECUTABLE_H_
