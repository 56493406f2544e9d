// A constant's elements, from when it is passed until a plan holds them.

#ifndef SHAPEJIT_PYTHON_CORE_SNAPSHOT_H_
#define SHAPEJIT_PYTHON_CORE_SNAPSHOT_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "python/core/errors.h"

namespace sj::python {

class Snapshot {
 public:
  // Contiguous and uninitialised, with the dtype and shape of `like`.
  explicit Snapshot(const sj_tensor& like);

  // Its data is null once it has been released.
  sj_tensor tensor() const;
  std::byte* data() const { return data_.get(); }
  size_t bytes() const { return data_.get_deleter().bytes; }

  // `source` is in host memory, with this dtype and shape and any strides.
  void CopyFrom(const sj_tensor& source);
  bool Equals(const sj_tensor& source) const;

  // Gives the memory back to the system. A small constant stays, since a plan
  // may hold only what it computes from that. Needs no GIL.
  void Release();

 private:
  struct Free {
    void operator()(std::byte* data) const;

    size_t bytes;
  };

  sj_dtype dtype_;
  std::vector<int64_t> shape_;
  std::unique_ptr<std::byte, Free> data_;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_SNAPSHOT_H_
