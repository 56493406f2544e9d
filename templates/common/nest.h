// How kernels find their elements.

#ifndef SHAPEJIT_TEMPLATES_COMMON_NEST_H_
#define SHAPEJIT_TEMPLATES_COMMON_NEST_H_

#include "templates/common/base.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

constexpr int kMaxOperands = 5;  // Of a Nest.

// A GPU passes at most 4 KiB of arguments. That has room for so many tensors
// that elementwise operators read or write in one kernel,
constexpr int kMaxChainTensors = 40;
// and for so many in the prologue and the epilogue of a kernel on rows.
constexpr int kMaxRowChainTensors = 22;

// Loops that step through several tensors together. Loop 0 is the innermost.
// Entries at `rank` and beyond are not set.
struct Nest {
  SJ_INLINE int64_t& stride(int loop, int operand) {
    return strides[loop][operand];
  }
  SJ_INLINE int64_t stride(int loop, int operand) const {
    return strides[loop][operand];
  }

  int32_t rank;   // At least 1.
  int64_t count;  // The product of the sizes.
  int64_t sizes[kMaxRank];
  int64_t strides[kMaxRank][kMaxOperands];  // In elements.
};

// An input: a tensor or, if `data` is null, a scalar. A scalar's strides are 0.
struct Source {
  const void* data;
  uint64_t scalar;  // The element, in the low bytes.

  template <typename T, typename Offset>
  SJ_INLINE T Read(Offset offset) const {
    if (data != nullptr) return static_cast<const T*>(data)[offset];
    return BitCast<T>(static_cast<Unsigned<sizeof(T)>>(scalar));
  }
};

// The last member of the arguments of a kernel that takes any number of
// tensors. The room that is not in use is neither set nor passed.
template <typename T, int kRoom>
class Trailing {
 public:
  template <int kCount>
  static constexpr int kSpareBytes = (kRoom - kCount) * sizeof(T);

  SJ_INLINE Trailing() : count_(0) {}

  SJ_INLINE int size() const { return count_; }
  SJ_INLINE int64_t spare_bytes() const { return (kRoom - count_) * sizeof(T); }
  // New items are not set.
  SJ_INLINE void Resize(int count) { count_ = count; }
  SJ_INLINE void Add(const T& item) { items_[count_++] = item; }

  SJ_INLINE T& operator[](int64_t i) { return items_[i]; }
  SJ_INLINE const T& operator[](int64_t i) const { return items_[i]; }
  SJ_INLINE T* begin() { return items_; }
  SJ_INLINE const T* begin() const { return items_; }
  SJ_INLINE T* end() { return items_ + count_; }
  SJ_INLINE const T* end() const { return items_ + count_; }

 private:
  int32_t count_;
  T items_[kRoom];
};

// Arguments that end in a Trailing have a method spare_bytes(), and define this
// as what that gives for the kernels of a Config.
template <typename Args, typename Config>
constexpr int kSpareBytes = 0;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_NEST_H_
