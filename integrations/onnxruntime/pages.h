// Memory that goes back to the system as soon as it is no longer needed, which
// is what keeps the peak low while a session is made.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PAGES_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PAGES_H_

#include <cstddef>
#include <memory>

namespace shapejit::ort {

// Unlike malloc, which may keep what is freed. Throws std::bad_alloc.
std::shared_ptr<void> AllocatePages(size_t bytes);

// Whether a file backs the byte, which must be readable. False where the system
// does not say.
bool IsInFile(const void* byte);

// Unloads those of the pages that a file backs, as it does the weights that
// ONNX Runtime maps. No byte changes: whoever reads them loads them again. It
// does nothing where the system does not say which pages those are.
void UnloadFilePages(const void* data, size_t bytes);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PAGES_H_
