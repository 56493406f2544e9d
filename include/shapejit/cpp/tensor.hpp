// Dtypes, and tensors that borrow or own their memory.

#ifndef SHAPEJIT_CPP_TENSOR_HPP_
#define SHAPEJIT_CPP_TENSOR_HPP_

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "shapejit/cpp/error.hpp"
#include "shapejit/shapejit.h"

constexpr bool operator==(sj_dtype a, sj_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

// NOLINTBEGIN(google-explicit-constructor): arguments are written as lists.
namespace shapejit {

namespace detail {

// A parameter that takes a braced list or any contiguous range.
template <typename T>
struct List : std::span<const T> {
  List() = default;
  List(std::initializer_list<T> items)
      : std::span<const T>(items.begin(), items.size()) {}
  template <std::ranges::contiguous_range Range>
    requires std::same_as<std::ranges::range_value_t<Range>, T>
  List(const Range& items) : std::span<const T>(items) {}
};

}  // namespace detail

using DType = sj_dtype;
inline constexpr DType kBool = {SJ_BOOL, 8, 1};
inline constexpr DType kU8 = {SJ_UINT, 8, 1};
inline constexpr DType kI8 = {SJ_INT, 8, 1};
inline constexpr DType kI16 = {SJ_INT, 16, 1};
inline constexpr DType kI32 = {SJ_INT, 32, 1};
inline constexpr DType kI64 = {SJ_INT, 64, 1};
inline constexpr DType kF16 = {SJ_FLOAT, 16, 1};
inline constexpr DType kBF16 = {SJ_BFLOAT, 16, 1};
inline constexpr DType kF32 = {SJ_FLOAT, 32, 1};
inline constexpr DType kF64 = {SJ_FLOAT, 64, 1};

template <typename T>
  requires std::is_arithmetic_v<T>
constexpr DType DTypeOf() {
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_floating_point_v<T>) return {SJ_FLOAT, 8 * sizeof(T), 1};
  return {std::is_signed_v<T> ? SJ_INT : SJ_UINT, 8 * sizeof(T), 1};
}

// A tensor: its dtype, shape and strides, and where its elements are. A view of
// const memory cannot be an output. A view of a Tensor keeps that alive; any
// other memory is the caller's to keep.
class TensorView {
 public:
  // Strides are in elements; none means row-major contiguous.
  template <std::convertible_to<const void*> Pointer>
  TensorView(Pointer data, std::same_as<DType> auto dtype,
             detail::List<int64_t> shape, detail::List<int64_t> strides = {},
             sj_location location = {SJ_HOST, 0})
      : data_(const_cast<void*>(static_cast<const void*>(data))),
        writable_(std::is_convertible_v<Pointer, void*>),
        location_(location),
        dtype_(dtype),
        rank_(static_cast<int32_t>(shape.size())),
        strided_(!strides.empty()) {
    if (shape.size() > SJ_MAX_RANK ||
        (strided_ && strides.size() != shape.size())) {
      throw Error(SJ_ERROR_SHAPE,
                  "a tensor has at most 8 dims and one stride for each, not " +
                      std::to_string(shape.size()) + " dims and " +
                      std::to_string(strides.size()) + " strides");
    }
    std::ranges::copy(shape, shape_.begin());
    std::ranges::copy(strides, strides_.begin());
  }

  // Host memory, with the dtype of its elements.
  template <typename T>
  TensorView(T* data, detail::List<int64_t> shape,
             detail::List<int64_t> strides = {})
      : TensorView(data, DTypeOf<std::remove_const_t<T>>(), shape, strides) {}

  // A vector of one dim.
  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorView(const std::vector<T>& elements)
      : TensorView(elements.data(), {std::ssize(elements)}) {}

  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorView(std::vector<T>& elements)
      : TensorView(elements.data(), {std::ssize(elements)}) {}

  void* data() const { return data_; }
  bool writable() const { return writable_; }
  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const {
    return {shape_.data(), static_cast<size_t>(rank_)};
  }

  // Empty if the tensor was described as contiguous.
  std::span<const int64_t> strides() const {
    return {strides_.data(), strided_ ? shape().size() : 0};
  }

  // It points into this view.
  sj_tensor c_tensor() const {
    return {data_,  location_,     rank_,
            dtype_, shape_.data(), strided_ ? strides_.data() : nullptr,
            0};
  }

 private:
  friend class Tensor;

  void* data_;
  bool writable_;
  std::shared_ptr<void> owner_;
  sj_location location_;
  DType dtype_;
  int32_t rank_;
  bool strided_;
  std::array<int64_t, SJ_MAX_RANK> shape_{};
  std::array<int64_t, SJ_MAX_RANK> strides_{};
};

// A dense tensor that shares ownership of its device memory.
class Tensor : public TensorView {
 public:
  size_t bytes() const { return bytes_; }

 private:
  friend class Device;
  friend class Plan;

  // Shares whatever the view keeps alive.
  explicit Tensor(const TensorView& view)
      : TensorView(view), bytes_(dtype().bits / 8) {
    for (const int64_t size : shape()) bytes_ *= size;
  }
  Tensor(const TensorView& view, std::shared_ptr<void> memory, size_t bytes)
      : TensorView(view), bytes_(bytes) {
    owner_ = std::move(memory);
  }
  size_t bytes_;
};

}  // namespace shapejit
// NOLINTEND(google-explicit-constructor)

#endif  // SHAPEJIT_CPP_TENSOR_HPP_
