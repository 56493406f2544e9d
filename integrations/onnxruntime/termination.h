// Lets a partition see RunOptions.terminate. ONNX Runtime looks at it only
// between nodes, and a partition may be a whole model.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_TERMINATION_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_TERMINATION_H_

#include <cstdint>

#include "onnxruntime_cxx_api.h"

namespace shapejit::ort {

// Says which options the calling thread's run has. Null once that has ended.
void SetRunOptions(const OrtRunOptions* options);

// For sj_run_options: the `stop_context` of the calling thread's run, and the
// function that reads it. The first is null if there is no telling.
void* TerminateFlag();
int32_t IsTerminated(void* flag);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_TERMINATION_H_
