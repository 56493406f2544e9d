// The weight format for int_matmul, in which each column's elements at four
// positions share a 32-bit word, as dot products of bytes take them. Those want
// one factor unsigned, so an i8 is held as the u8 that is 128 greater. panels.h
// says what all formats have in common.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FORMATS_BYTE_QUADS_H_
#define SHAPEJIT_TEMPLATES_COMMON_FORMATS_BYTE_QUADS_H_

#include "templates/common/formats/panels.h"

namespace sj::kernel {

// Flipping these bits makes a T unsigned, and keeps all differences.
template <typename T>
constexpr uint8_t kUnsigningBits = kSame<T, int8_t> ? 0x80 : 0;

template <typename T>
struct ByteQuadBlock {
  using Element = T;
  static constexpr int kQuads = 4;
  static constexpr int kPositions = 4 * kQuads;
  static constexpr int kColumns = kPanelColumns<T>;

  SJ_INLINE void Encode(const T* __restrict from) {
    for (int quad = 0; quad < kQuads; ++quad, from += 4 * kColumns) {
      for (int j = 0; j < kColumns; ++j) {
        words[quad][j] = Byte(from[j]) | Byte(from[kColumns + j]) << 8 |
                         Byte(from[2 * kColumns + j]) << 16 |
                         Byte(from[3 * kColumns + j]) << 24;
      }
    }
  }
  SJ_INLINE T Decode(int position, int column) const {
    return static_cast<T>(words[position / 4][column] >> position % 4 * 8 ^
                          kUnsigningBits<T>);
  }

  static SJ_INLINE uint32_t Byte(T element) {
    return static_cast<uint8_t>(element) ^ kUnsigningBits<T>;
  }

  uint32_t words[kQuads][kColumns];  // The first position is the lowest byte.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FORMATS_BYTE_QUADS_H_
