// Operators' arguments, and their way into the C API's arrays.

#ifndef SHAPEJIT_CPP_ARGUMENTS_HPP_
#define SHAPEJIT_CPP_ARGUMENTS_HPP_

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "shapejit/cpp/error.hpp"
#include "shapejit/cpp/size.hpp"
#include "shapejit/cpp/tensor.hpp"
#include "shapejit/shapejit.h"

// NOLINTBEGIN(google-explicit-constructor): arguments are written as lists.
namespace shapejit {

namespace detail {
class CArgs;
}  // namespace detail

// An input of a Program, or the result of one of its operators.
enum class Value : sj_value {};

// An operator's argument: {x} by position, or {"axis", 1} by name.
class Arg {
 public:
  Arg(const TensorView& tensor) : view_(tensor) { arg_.kind = SJ_ARG_TENSOR; }
  template <typename T>
    requires std::is_arithmetic_v<T>
  Arg(const std::vector<T>& elements) : Arg(TensorView(elements)) {}
  Arg(std::nullopt_t /*none*/) {}
  Arg(std::nullptr_t) = delete;
  Arg(Value value)
      : arg_{nullptr, SJ_ARG_VALUE, {.value = static_cast<sj_value>(value)}} {}
  Arg(const Size& size) : arg_{nullptr, SJ_ARG_SIZE, {.size = size.get()}} {}
  Arg(const std::vector<Size>& sizes)
      : Arg(List({sizes.begin(), sizes.end()})) {}
  Arg(std::string text) : text_(std::move(text)) { arg_.kind = SJ_ARG_STRING; }
  Arg(const char* text) : Arg(std::string(text)) {}
  template <std::integral T>
  Arg(T integer)
      : arg_{nullptr,
             std::is_same_v<T, bool> ? SJ_ARG_BOOL : SJ_ARG_INT,
             {.integer = static_cast<int64_t>(integer)}} {}
  Arg(double number) : arg_{nullptr, SJ_ARG_FLOAT, {.number = number}} {}
  // A list, as in {"size", Arg::List({3, 4})}.
  static Arg List(std::vector<Arg> items) {
    Arg list(0);
    list.arg_.kind = SJ_ARG_LIST;
    list.items_ = std::move(items);
    return list;
  }
  Arg(std::string name, Arg value) : Arg(std::move(value)) {
    name_ = std::move(name);
  }

 private:
  friend class detail::CArgs;

  sj_arg arg_{};
  std::string name_;
  std::string text_;
  std::optional<TensorView> view_;
  std::vector<Arg> items_;
};

namespace detail {

// Room for some C structs: on the stack, unless there are very many.
template <typename T>
class CArray {
 public:
  explicit CArray(size_t size) : size_(size) {
    if (size > inline_.size()) heap_.resize(size);
  }
  CArray(const CArray&) = delete;
  CArray& operator=(const CArray&) = delete;

  T* data() { return heap_.empty() ? inline_.data() : heap_.data(); }
  size_t size() const { return size_; }

 private:
  size_t size_;
  std::vector<T> heap_;
  std::array<T, 64> inline_;
};

class CTensors : public CArray<sj_tensor> {
 public:
  explicit CTensors(List<TensorView> views) : CArray(views.size()) {
    std::ranges::transform(views, data(), &TensorView::c_tensor);
  }
};

class COutputs : public CTensors {
 public:
  explicit COutputs(List<TensorView> views) : CTensors(views) {
    if (!std::ranges::all_of(views, &TensorView::writable)) {
      throw Error(SJ_ERROR_VALUE, "an output is a view of const memory");
    }
  }
};

class CArgs : public CArray<sj_arg> {
 public:
  explicit CArgs(List<Arg> args) : CArray(args.size()), tensors_(args.size()) {
    for (size_t i = 0; i < args.size(); ++i) {
      const Arg& from = args[i];
      sj_arg& to = data()[i] = from.arg_;
      to.name = from.name_.empty() ? nullptr : from.name_.c_str();
      if (to.kind == SJ_ARG_STRING) to.as.string = from.text_.c_str();
      if (to.kind == SJ_ARG_LIST) {
        CArgs& items =
            *lists_.emplace_back(std::make_unique<CArgs>(from.items_));
        to.as.list = {items.data(), items.size()};
      }
      if (from.view_)
        to.as.tensor = &(tensors_.data()[i] = from.view_->c_tensor());
    }
  }

 private:
  CArray<sj_tensor> tensors_;
  std::vector<std::unique_ptr<CArgs>> lists_;
};

}  // namespace detail

}  // namespace shapejit
// NOLINTEND(google-explicit-constructor)

#endif  // SHAPEJIT_CPP_ARGUMENTS_HPP_
