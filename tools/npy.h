// NumPy's .npy files.

#ifndef SHAPEJIT_TOOLS_NPY_H_
#define SHAPEJIT_TOOLS_NPY_H_

#include <string>

#include "base/status.h"
#include "tools/host_array.h"

namespace sj {

// Reads versions 1 to 3, in C or Fortran order and either byte order. NumPy has
// no bf16; the two-byte void type, as which it saves that of ml_dtypes, is read
// and written as bf16.
absl::StatusOr<HostArray> ReadNpy(const std::string& path);

// Writes the bytes that numpy.save would. A regular file appears whole or not
// at all.
absl::Status WriteNpy(const std::string& path, const HostArray& array);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_NPY_H_
