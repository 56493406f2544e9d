// The parts of DLPack 1's ABI that are used here. Distributions' copies of
// dlpack.h are too old to have them.

#ifndef SHAPEJIT_PYTHON_CORE_DLPACK_H_
#define SHAPEJIT_PYTHON_CORE_DLPACK_H_

#include <cstdint>

#include "python/core/owned.h"
#include "shapejit/shapejit.h"

namespace sj::python::dlpack {

inline constexpr uint32_t kMajorVersion = 1;

// Device types of host memory that is pinned for a GPU.
inline constexpr int32_t kCudaHost = 3;
inline constexpr int32_t kHipHost = 11;

struct Version {
  uint32_t major;
  uint32_t minor;
};

// DLManagedTensorVersioned.
struct Managed {
  static constexpr uint64_t kReadOnly = 1;
  static constexpr uint64_t kCopied = 2;

  bool IsWritable() const { return (flags & (kReadOnly | kCopied)) == 0; }

  Version version;
  void* context;
  void (*deleter)(Managed*);
  uint64_t flags;
  sj_tensor tensor;
};

inline void Delete(Managed* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

using OwnedManaged = Owned<Managed, Delete>;

// DLPackExchangeAPI. Each function returns 0 on success. Only `allocate` may be
// called without the GIL; the others raise a Python exception when they fail.
struct Exchange {
  using SetError = void (*)(void* context, const char* kind, const char* text);

  Version version;
  const Exchange* older;
  int (*allocate)(sj_tensor* like, Managed** out, void* context, SetError);
  int (*from_object)(void* object, Managed** out);
  int (*to_object)(Managed* stolen, void** object);
  int (*view_object)(void* object, sj_tensor* out);  // May be null.
  int (*current_stream)(int32_t type, int32_t index, void** stream);
};

}  // namespace sj::python::dlpack

#endif  // SHAPEJIT_PYTHON_CORE_DLPACK_H_
