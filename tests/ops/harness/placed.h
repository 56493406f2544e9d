// Arrays in device memory, laid out in awkward ways and surrounded by poison.

#ifndef SHAPEJIT_TESTS_OPS_HARNESS_PLACED_H_
#define SHAPEJIT_TESTS_OPS_HARNESS_PLACED_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/ops/harness/array.h"

namespace shapejit::conformance {

enum class Layout : uint8_t {
  kContiguous,
  kMisaligned,    // Contiguous, but aligned only to the element.
  kPadded,        // Contiguous rows with gaps between them.
  kSpaced,        // Every other element.
  kReversed,      // Negative strides.
  kTransposed,    // Column-major.
  kExpanded,      // Stride 0 in each dim along which an input does not vary.
  kFar,           // The first dim spans over 2^32 bytes, mostly never touched.
  kChannelsLast,  // Dim 1, if there is one, is innermost.
};

std::string NameOf(Layout layout);

// No byte is the same in both, so an unwritten one is wrong in some run.
inline constexpr std::array<uint8_t, 2> kPoisons = {0xa5, 0x7b};

class Placed {
 public:
  // An input.
  Placed(const Device& device, const Array& array, Layout layout,
         uint8_t poison);
  // An output or a workspace, whose elements are poison too.
  Placed(const Device& device, DType dtype, const Shape& shape, Layout layout,
         uint8_t poison);

  TensorView view() const;

  struct Contents {
    Array elements;
    bool poison_intact;  // Before, between and after the elements.
  };
  Contents Read() const;

 private:
  static constexpr int64_t kGuardBytes = 256;

  void Allocate(Layout layout);
  void Upload(const std::vector<uint8_t>& image) const;
  // Calls visit(offset in the image, offset in an Array, bytes).
  template <typename Visit>
  void ForEachRun(Visit visit) const;

  const Device& device_;
  DType dtype_;
  Shape shape_;
  uint8_t poison_;
  Shape strides_;
  // The host's image of the memory is `windows_` pieces of `window_bytes_`,
  // which on the device lie `pitch_` bytes apart. Only kFar has several.
  int64_t windows_ = 1;
  int64_t window_bytes_ = 0;
  int64_t pitch_ = 0;
  int64_t origin_ = 0;  // The first element's byte offset.
  std::optional<Tensor> memory_;
};

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_HARNESS_PLACED_H_
