// The execution provider of one session.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PROVIDER_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PROVIDER_H_

#include <optional>
#include <span>

#include "integrations/onnxruntime/executable.h"
#include "integrations/onnxruntime/explanation.h"
#include "integrations/onnxruntime/hints.h"
#include "integrations/onnxruntime/host.h"
#include "integrations/onnxruntime/partition.h"
#include "integrations/onnxruntime/profile_file.h"
#include "integrations/onnxruntime/session_log.h"
#include "onnxruntime_cxx_api.h"

namespace shapejit::ort {

inline constexpr const char* kProviderName = "shapejit";

class Provider : public OrtEp {
 public:
  // `logger` is the session's, and may be gone by the time that this is
  // destroyed. `process_logger` must outlive this.
  Provider(const OrtSessionOptions* options, const OrtLogger* logger,
           const OrtLogger* process_logger);
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  // The end of the host's runtime may warn of an upload.
  ~Provider() { log_.logger() = process_logger_; }

 private:
  void Claim(Ort::ConstGraph source, OrtEpGraphSupportInfo* claims);
  // `fused` and `results` have one element for each partition.
  void Prepare(std::span<const OrtGraph*> partitions, const OrtNode** fused,
               OrtNodeComputeInfo** results);

  Ort::Logger process_logger_;
  SessionLog log_;
  Host host_;
  DivisionOptions division_options_;
  std::optional<ProfileFile> profile_file_;
  std::optional<Explanation> explanation_;  // With one, nothing is prepared.
  // Of the graph that was last divided, whose partitions ONNX Runtime has
  // compiled next.
  Hints hints_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PROVIDER_H_
