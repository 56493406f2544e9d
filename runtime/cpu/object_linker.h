#ifndef SHAPEJIT_RUNTIME_CPU_OBJECT_LINKER_H_
#define SHAPEJIT_RUNTIME_CPU_OBJECT_LINKER_H_

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/per_process.h"
#include "base/status.h"
#include "runtime/device.h"

namespace sj {

// Links object files into this process with LLVM ORC. An object may call a few
// memory and maths functions of the C library, and nothing else.
//
// Thread-safe. It outlives the modules that it returns.
class ObjectLinker {
 public:
  ObjectLinker();
  ~ObjectLinker();

  // A compile error if the object calls anything else. It may be for any
  // processor.
  static absl::Status CheckCalls(absl::string_view object);

  // Each kernel's handle is the address of the function of that name.
  absl::StatusOr<std::unique_ptr<Module>> Link(
      absl::string_view object, absl::Span<const std::string> names);

 private:
  class Session;

  PerProcess<Session> session_;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_OBJECT_LINKER_H_
