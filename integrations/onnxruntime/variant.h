// One plan of a partition, which serves the runs that fit what it assumes.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_VARIANT_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_VARIANT_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/host.h"
#include "onnxruntime_cxx_api.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

// It borrows the value's shape and data.
sj_tensor TensorOf(Ort::ConstValue value);

class Variant {
 public:
  // Compiles every kernel. `passed` names the inputs of the node that stands
  // for the partition. `host` must outlive this.
  Variant(Host& host, Builder& builder, const std::vector<std::string>& passed,
          bool profiled);

  const Plan& plan() const { return plan_; }
  // Of all its runs, if it is profiled.
  const Profile& profile() const { return profile_; }

  // These may be called by many threads at once. Both return false, having done
  // nothing, if the run's sizes do not fit.
  bool Fits(const OrtKernelContext* context) const;
  bool TryToRun(OrtKernelContext* context) const;

 private:
  // A run's arguments, and what the plan needs for them.
  struct Arguments {
    std::vector<sj_tensor> inputs;
    std::vector<int64_t> sizes;
    std::vector<std::vector<int64_t>> aligned_copies;
    Formula::Bindings bindings;  // Only if there are formulas.
    std::vector<sj_type> output_types;
    size_t workspace_bytes = 0;
  };

  // Nothing if the run does not fit what is assumed of the input.
  std::optional<sj_tensor> ReadInput(const Ort::KernelContext& node,
                                     size_t index, Arguments& arguments) const;
  bool Bind(const Ort::KernelContext& node, Arguments& arguments) const;

  Host* host_;
  Plan plan_;
  Profile profile_;
  mutable std::once_flag limits_measured_;
  std::optional<Program> program_;  // To evaluate formulas, if there are any.
  std::vector<PassedInput> inputs_;
  std::vector<size_t> places_;  // For each of those, among the node's inputs.
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_VARIANT_H_
