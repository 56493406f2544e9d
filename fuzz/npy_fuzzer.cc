// The input is a .npy file.

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/file.h"
#include "fuzz/require.h"
#include "tools/npy.h"

namespace sj {
namespace {

std::string PathOfOpenFile(const File& file) {
  return absl::StrCat("/proc/self/fd/", file.descriptor());
}

void FuzzNpy(absl::string_view input) {
  const File original(memfd_create("original", 0));
  Require(original.Write(input).ok(), "cannot write the input");
  const absl::StatusOr<HostArray> array = ReadNpy(PathOfOpenFile(original));
  if (!array.ok()) {
    Require(array.status().code() != kMemoryError,
            "a short file asks for much memory: ", array.status());
    return;
  }
  Require(array->bytes().size() < input.size(), "it has more than was read");

  const File copy(memfd_create("copy", 0));
  const absl::Status written = WriteNpy(PathOfOpenFile(copy), *array);
  Require(written.ok(), written);
  const absl::StatusOr<HostArray> again = ReadNpy(PathOfOpenFile(copy));
  Require(again.ok(), again.status());
  Require(again->dtype() == array->dtype() &&
              again->shape() == array->shape() &&
              again->bytes() == array->bytes(),
          "it does not read back");
}

}  // namespace
}  // namespace sj

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sj::FuzzNpy({reinterpret_cast<const char*>(data), size});
  return 0;
}
