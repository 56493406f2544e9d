// Elementwise functions too small for a file of their own.
//
// A functor has a static Apply, which takes and returns Wide types. It may also
// have Try(int& missed, ...): a form with no branches, for vector units, that
// sets `missed` for arguments it cannot do exactly.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FUNCTORS_H_
#define SHAPEJIT_TEMPLATES_COMMON_FUNCTORS_H_

#include "templates/common/base.h"

namespace sj::kernel {

struct Identity {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return x;
  }
};

// Unlike Identity, this is never taken for a copy: its value is rounded.
struct Cast : Identity {};

struct IsZero {
  template <typename T>
  static SJ_INLINE bool Apply(T x) {
    return x == 0;
  }
};

struct IsNegative {
  template <typename T>
  static SJ_INLINE bool Apply(T x) {
    return x < 0;
  }
};

// A Bool arrives as 0 or 1, so these are the logical operators too.
struct And {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return static_cast<T>(a & b);
  }
};

struct Or {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return static_cast<T>(a | b);
  }
};

struct Xor {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return static_cast<T>(a ^ b);
  }
};

struct Equal {
  template <typename T>
  static SJ_INLINE bool Apply(T a, T b) {
    return a == b;
  }
};

struct NotEqual {
  template <typename T>
  static SJ_INLINE bool Apply(T a, T b) {
    return a != b;
  }
};

struct Less {
  template <typename T>
  static SJ_INLINE bool Apply(T a, T b) {
    return a < b;
  }
};

struct LessOrEqual {
  template <typename T>
  static SJ_INLINE bool Apply(T a, T b) {
    return a <= b;
  }
};

struct Greater {
  template <typename T>
  static SJ_INLINE bool Apply(T a, T b) {
    return a > b;
  }
};

struct GreaterOrEqual {
  template <typename T>
  static SJ_INLINE bool Apply(T a, T b) {
    return a >= b;
  }
};

struct Where {
  template <typename T>
  static SJ_INLINE T Apply(T condition, T a, T b) {
    return condition != 0 ? a : b;
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FUNCTORS_H_
