// What the driver doubles read from a binary.

#ifndef SHAPEJIT_TESTS_GPU_DEVICES_DOUBLES_IMAGE_H_
#define SHAPEJIT_TESTS_GPU_DEVICES_DOUBLES_IMAGE_H_

#include <cstddef>
#include <map>
#include <string>

namespace fake {

// The size of each kernel's arguments, by its name. 0 if the image doesn't say.
using KernelTable = std::map<std::string, size_t>;

// Reads a real compiler's output for the ELF `machine`, or PTX, or text in the
// form "kernels NAME BYTES NAME BYTES". Anything else has no kernels.
KernelTable ReadImage(const void* image, int machine);

// That of the NVRTC which built it, as in 12, or 0 if it does not say.
int CudaReleaseOf(const void* image);

}  // namespace fake

#endif  // SHAPEJIT_TESTS_GPU_DEVICES_DOUBLES_IMAGE_H_
