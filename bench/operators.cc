#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "bench/benchmarks.h"
#include "bench/workload.h"

namespace bench {
namespace {

std::vector<Row> Rows() {
  std::vector<Row> rows;
  for (const auto* file = RowRegistration::last; file != nullptr;
       file = file->next) {
    std::ranges::move(file->define(), std::back_inserter(rows));
  }
  std::ranges::sort(rows, {}, &Row::name);
  return rows;
}

// A workload on a device, whose result has been checked against its loop.
class Prepared {
 public:
  Prepared(const shapejit::Device& device, const Row& row)
      : device_(device),
        name_(row.name),
        workload_(row.make()),
        output_(Run()) {
    std::vector<char> expected(output_.bytes());
    if (workload_.in_place)
      std::memcpy(expected.data(), workload_.inputs[0].data.get(),
                  expected.size());
    workload_.loop(workload_.inputs, expected.data());
    std::vector<char> actual(output_.bytes());
    device.Copy(actual.data(), output_.data(), actual.size());
    device.Synchronize();
    if (!Matches(actual, expected))
      throw std::runtime_error("the result is wrong");
  }

  const std::string& name() const { return name_; }

  // Read and written, if each byte were touched once.
  size_t traffic() const {
    return workload_.in_place ? 2 * (input_bytes_ - output_.bytes())
                              : input_bytes_ + output_.bytes();
  }

  void RunOperator() const { device_.CallInto(workload_.op, args_, {output_}); }

 private:
  shapejit::Tensor Run() {
    for (const Input& input : workload_.inputs) {
      // With strides, the shape says nothing of the memory's size.
      const void* data =
          memory_
              .emplace_back(
                  input.strides.empty()
                      ? device_.Allocate(input.dtype, input.shape)
                      : device_.Allocate(shapejit::kU8,
                                         {static_cast<int64_t>(input.bytes)}))
              .data();
      device_.Copy(memory_.back().data(), input.data.get(), input.bytes);
      args_.emplace_back(shapejit::TensorView(
          data, input.dtype, input.shape, input.strides, device_.location()));
      size_t viewed = input.dtype.bits / 8;
      for (const int64_t size : input.shape) viewed *= size;
      input_bytes_ += std::min(input.bytes, viewed);
    }
    if (workload_.inputs_are_a_list) args_ = {shapejit::Arg::List(args_)};
    args_.insert(args_.end(), workload_.attributes.begin(),
                 workload_.attributes.end());
    if (!workload_.in_place) return device_.Call(workload_.op, args_);
    device_.CallInto(workload_.op, args_, {memory_.front()});
    return memory_.front();
  }

  bool Matches(const std::vector<char>& actual,
               const std::vector<char>& expected) const {
    if (workload_.tolerance == 0) return actual == expected;
    for (size_t i = 0; i < actual.size(); i += sizeof(float)) {
      float a = 0;
      float b = 0;
      std::memcpy(&a, &actual[i], sizeof(a));
      std::memcpy(&b, &expected[i], sizeof(b));
      if (!(std::abs(a - b) <= workload_.tolerance)) return false;
    }
    return true;
  }

  shapejit::Device device_;
  std::string name_;
  Workload workload_;
  std::vector<shapejit::Tensor> memory_;
  std::vector<shapejit::Arg> args_;
  size_t input_bytes_ = 0;
  shapejit::Tensor output_;
};

// A copy with the same traffic. On a CPU a large one uses every core, as the
// operators do.
void TimeCopy(benchmark::State& state, const shapejit::Device& device,
              size_t traffic) {
  constexpr size_t kWorthThreads = 4 << 20;
  const size_t bytes = traffic / 2;
  const auto from =
      device.Allocate(shapejit::kU8, {static_cast<int64_t>(bytes)});
  const auto to = device.Allocate(shapejit::kU8, {static_cast<int64_t>(bytes)});
  const std::vector<char> ones(bytes, 1);
  for (const auto& tensor : {from, to})
    device.Copy(tensor.data(), ones.data(), bytes);
  device.Synchronize();

  const bool threaded =
      device.location().type == SJ_HOST && bytes >= kWorthThreads;
  const size_t parts =
      threaded ? std::max(std::thread::hardware_concurrency(), 1U) : 1;
  const auto copy_part = [&](size_t part) {
    const size_t offset = bytes / parts * part;
    device.Copy(static_cast<char*>(to.data()) + offset,
                static_cast<char*>(from.data()) + offset, bytes / parts);
  };
  TimeOnDevice(state, device, [&] {
    std::vector<std::jthread> threads;
    for (size_t part = 1; part < parts; ++part)
      threads.emplace_back(copy_part, part);
    copy_part(0);
  });
}

}  // namespace

void RegisterOperators(const shapejit::Device& device) {
  // Only one row's data is in memory at a time.
  const auto current = std::make_shared<std::optional<Prepared>>();
  for (const Row& row : Rows()) {
    const auto add = [&](const char* variant, const auto& time) {
      Register(row.name + "/" + variant, [=](benchmark::State& state) {
        if (!*current || (*current)->name() != row.name)
          current->emplace(device, row);
        time(state, **current);
        state.SetBytesProcessed(state.iterations() *
                                static_cast<int64_t>((*current)->traffic()));
      })->UseRealTime();
    };
    add("shapejit",
        [device](benchmark::State& state, const Prepared& prepared) {
          TimeOnDevice(state, device, [&] { prepared.RunOperator(); });
        });
    add("copy", [device](benchmark::State& state, const Prepared& prepared) {
      TimeCopy(state, device, prepared.traffic());
    });
  }
}

}  // namespace bench
