// What an operator's launcher works with when a plan runs.

#ifndef SHAPEJIT_OPS_CORE_LAUNCH_H_
#define SHAPEJIT_OPS_CORE_LAUNCH_H_

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/lowering.h"
#include "ops/core/tensor_view.h"
#include "runtime/device.h"
#include "templates/common/fault.h"
#include "templates/common/nest.h"

namespace sj {

// Outputs from this size on are written past a CPU's caches, which they would
// only flush.
inline constexpr int64_t kStreamingBytes = int64_t{8} << 20;
// Some kernels do so only if their inputs and output together exceed this.
inline constexpr int64_t kCacheBytes = int64_t{24} << 20;

class Launch {
 public:
  // Where one node's declarations are found among those of the whole plan.
  struct Tables {
    const TensorView* tensors;
    const int* tensor_of_operand;
    const int64_t* sizes;
    const Kernel* kernels;
    uint32_t fault_source;
    int64_t weight_bytes;  // Of the whole plan.
  };

  Launch(Stream& stream, const Tables& tables)
      : stream_(stream), tables_(tables) {}

  Stream& stream() const { return stream_; }
  const DeviceInfo& device() const { return stream_.device().info(); }

  // A scalar is a 0-d tensor with no data.
  const TensorView& operator[](const Operand& operand) const {
    static constexpr TensorView kScalarView = {.count = 1};
    if (operand.is_scalar()) return kScalarView;
    return tables_.tensors[tables_.tensor_of_operand[operand.index]];
  }
  int64_t operator[](SizeId size) const { return tables_.sizes[size.index]; }

  kernel::Source SourceOf(const Operand& operand) const {
    return {(*this)[operand].data, operand.scalar};
  }

  // Whether the plan has more weights than a CPU's caches could keep from one
  // run to the next. To cache those would only push out what could be kept.
  bool streams_weights() const {
    constexpr int64_t kCacheBytesPerThread = int64_t{4} << 20;
    return tables_.weight_bytes >
           std::max(kCacheBytes, kCacheBytesPerThread * device().concurrency);
  }

  kernel::FaultSink fault_sink() {
    kernel::Fault* const record = stream_.fault_record();
    return {record != nullptr ? record : &fault_, tables_.fault_source};
  }

  // How many CPU tasks to cut a job into, given about how many bytes' worth of
  // work each item is. One task runs on the calling thread and wakes no other.
  int64_t TasksFor(int64_t items, int64_t bytes_per_item) const {
    constexpr int64_t kBytesPerTask = int64_t{256} << 10;
    // Several for each thread, so that one that starts late holds nobody up.
    constexpr int64_t kTasksPerThread = 4;
    const int64_t bytes = std::min(items, int64_t{1} << 32) *
                          std::min(bytes_per_item, int64_t{1} << 30);
    if (bytes < 2 * kBytesPerTask || device().concurrency == 1) return 1;
    return std::min(
        {bytes / kBytesPerTask, items, kTasksPerThread * device().concurrency});
  }

  // A GPU grid for kernels that loop over their items: a thread for each, up to
  // a few times what the device holds at once.
  Geometry GridFor(int64_t items) const {
    constexpr int64_t kBlocksPerMultiprocessor = 32;
    const int64_t most = std::min(
        device().max_blocks, kBlocksPerMultiprocessor * device().concurrency);
    return {
        std::clamp<int64_t>(
            kernel::CeilDiv<int64_t>(items, kernel::kBlockThreads), 1, most),
        kernel::kBlockThreads};
  }

  // For one pass over contiguous elements, on any device.
  Geometry Spread(int64_t elements, int element_bytes) const {
    if (!device().target.is_gpu()) return {TasksFor(elements, element_bytes)};
    return GridFor(elements / (kernel::kPackBytes / element_bytes));
  }

  // On a CPU, bad data that the kernel found is the error.
  template <typename Args>
  absl::Status Run(KernelSet::Id kernel, Geometry geometry, const Args& args) {
    size_t bytes = sizeof(args);
    if constexpr (requires { args.spare_bytes(); }) bytes -= args.spare_bytes();
    SJ_RETURN_IF_ERROR(
        stream_.Launch(tables_.kernels[kernel.index], geometry,
                       {reinterpret_cast<const std::byte*>(&args), bytes}));
    return fault_.source == 0 ? absl::OkStatus() : ToStatus(fault_);
  }

  // Waits for the device. Only a Measure may call this.
  absl::StatusOr<int64_t> ReadBack(const int64_t* on_device) {
    int64_t value = 0;
    SJ_RETURN_IF_ERROR(stream_.Copy(&value, on_device, sizeof(value)));
    SJ_ASSIGN_OR_RETURN(const kernel::Fault fault, stream_.Synchronize({}));
    SJ_RETURN_IF_ERROR(ToStatus(fault));
    return value;
  }

 private:
  Stream& stream_;
  Tables tables_;
  kernel::Fault fault_ = {};
};

template <typename T>
T* DataOf(const TensorView& view) {
  return reinterpret_cast<T*>(view.data);
}

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_LAUNCH_H_
