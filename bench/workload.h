// Operator calls to time, each with a plain loop that its result must match.

#ifndef SHAPEJIT_BENCH_WORKLOAD_H_
#define SHAPEJIT_BENCH_WORKLOAD_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "shapejit/shapejit.hpp"

namespace bench {

// A tensor's elements in host memory.
struct Input {
  template <typename T>
  Input(std::vector<T> elements, std::vector<int64_t> sizes,
        shapejit::DType type = shapejit::DTypeOf<T>())
      : dtype(type),
        shape(std::move(sizes)),
        bytes(elements.size() * sizeof(T)) {
    auto owner = std::make_shared<std::vector<T>>(std::move(elements));
    data = {owner, owner->data()};
  }

  template <typename T>
  const T* As() const {
    return static_cast<const T*>(data.get());
  }

  shapejit::DType dtype;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // Empty for contiguous.
  size_t bytes;
  std::shared_ptr<const void> data;
};

using Inputs = std::vector<Input>;

struct Workload {
  std::string op;
  std::vector<Input> inputs;
  std::vector<shapejit::Arg> attributes;
  // Writes the whole output, on one thread.
  std::function<void(const std::vector<Input>&, void* output)> loop;
  // How far an f32 result may differ from the loop's, for sums whose order is
  // not defined. With 0, the bytes must be the same.
  float tolerance = 0;
  // Whether the output is the first input, of which only a part is touched.
  bool in_place = false;
  // Whether the inputs are passed together, as one argument.
  bool inputs_are_a_list = false;
};

struct Row {
  std::string name;
  std::function<Workload()> make;
};

// A constant of this type, in any *_rows.cc file, adds rows.
struct RowRegistration {
  explicit RowRegistration(std::vector<Row> (*rows)()) noexcept
      : define(rows), next(std::exchange(last, this)) {}

  static inline const RowRegistration* last = nullptr;

  std::vector<Row> (*define)();
  const RowRegistration* next;
};

}  // namespace bench

#endif  // SHAPEJIT_BENCH_WORKLOAD_H_
