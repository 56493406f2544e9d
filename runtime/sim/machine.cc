#include "runtime/sim/machine.h"

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/sim/access_checker.h"
#include "runtime/sim/shared_memory.h"
#include "templates/gpu/platform/sim_calls.h"

namespace sj::sim {
namespace {

using boost::context::fiber;
using kernel::Access;

// Not a power of two, so that the tops of the stacks spread over the cache.
constexpr size_t kStackBytes = (128 << 10) + 320;
// The part of a stack that is kept for the simulator's own calls.
constexpr size_t kStackReserveBytes = 64 << 10;
constexpr size_t kMaxArgsBytes = 4096;

// The layout of Machine::on_chip. What lies from the stacks on is private to a
// thread or constant, and is not checked.
constexpr size_t kStacksOffset = kResidentBlocks * SharedMemory::kArenaBytes;
constexpr size_t kArgsOffset =
    kStacksOffset + kResidentBlocks * kernel::kBlockThreads * kStackBytes;
constexpr size_t kOnChipBytes = kArgsOffset + kMaxArgsBytes;

constexpr uint32_t kLongestTurn = 64;  // In accesses to memory.

// Lends Boost a stack that the machine owns.
struct LentStack {
  // NOLINTBEGIN(readability-identifier-naming): Boost's names.
  boost::context::stack_context allocate() const {
    return {.size = kStackBytes, .sp = bottom + kStackBytes};
  }
  void deallocate(boost::context::stack_context& /*stack*/) const {}
  // NOLINTEND(readability-identifier-naming)

  std::byte* bottom;
};

struct Block;

struct Thread {
  enum class State : uint8_t { kReady, kAtBarrier, kAtShuffle, kDone };

  // Boost would unwind an unfinished fiber, which a kernel's frames do not
  // allow. They own nothing, so it is forgotten instead.
  ~Thread() { std::construct_at(&context); }

  Block* block = nullptr;
  uint32_t index = 0;
  std::byte* stack = nullptr;
  fiber context;
  State state = State::kDone;
  uint32_t turns = 0;
  // Of a shuffle.
  uint32_t offered = 0;
  uint32_t received = 0;
  int mask = 0;
};

struct Block {
  uint32_t index = 0;
  std::byte* arena = nullptr;
  std::optional<SharedMemory> shared;
  std::vector<Thread> threads;
  uint32_t unfinished = 0;
  uint32_t at_barrier = 0;
  int barrier_line = 0;
  std::vector<int> at_shuffle;  // For each warp.
};

// Gives turns to ready threads at random. A turn ends just before an access to
// memory, so other threads get between a load and the store that follows it.
class Grid final : public kernel::SimCalls {
 public:
  Grid(Machine& machine, const Kernel& kernel, Geometry geometry,
       absl::Span<const std::byte> args)
      : machine_(machine),
        function_(reinterpret_cast<kernel::SimKernel>(kernel.handle)),
        on_chip_(machine.on_chip.get()),
        args_bytes_(args.size()),
        checker_(machine.memory) {
    block_threads = geometry.threads;
    block_count = geometry.blocks;
    shared_bytes = geometry.shared_bytes;
    std::ranges::copy(args, on_chip_ + kArgsOffset);
    // A stride with no factor in common with the count visits every block.
    next_block_ = Below(block_count);
    do {
      block_stride_ = 1 + Below(block_count);
    } while (std::gcd(block_stride_, block_count) != 1);
    NoteProgress();
  }

  absl::Status Run() {
    for (uint32_t i = 0; i < kResidentBlocks && i < block_count; ++i) {
      Furnish(i);
      Start(blocks_[i]);
    }
    while (!ready_.empty()) {
      std::swap(ready_[Below(ready_.size())], ready_.back());
      Thread& thread = *ready_.back();
      ready_.pop_back();
      GiveTurn(thread);
      if (!finding_.ok()) return finding_;
      if (thread.state != Thread::State::kDone) continue;
      NoteProgress();
      if (--thread.block->unfinished == 0 && started_ < block_count) {
        Start(*thread.block);
      }
    }
    return FindStrandedThread();
  }

  void Step() override {
    if (++steps_ > step_limit_) {
      Fail("hangs: for ", steps_ - steps_at_progress_,
           " steps no thread has finished or reached new memory");
    }
    if (__builtin_frame_address(0) < running_->stack + kStackReserveBytes) {
      Fail("overflows its stack");
    }
  }

  void Touch(const void* pointer, uint32_t bytes, Access access) override {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    const uintptr_t offset = address - reinterpret_cast<uintptr_t>(on_chip_);
    if (offset >= kStacksOffset && offset < kOnChipBytes) return;
    if (SpendsTurn(address)) {
      ready_.push_back(running_);
      Suspend();
    }
    if (offset < kStacksOffset) {
      Require(access, running_->block->shared->Touch(address, bytes, access,
                                                     thread_index));
    } else if (!checker_.IsCleared(address, bytes)) {
      Require(access, CheckGlobal(address, bytes));
    }
  }

  void CheckAlignment(const void* address, uint32_t bytes) override {
    const uintptr_t excess = reinterpret_cast<uintptr_t>(address) % bytes;
    if (excess != 0) {
      Fail("makes a ", bytes, "-byte access that is misaligned by ", excess);
    }
  }

  void CheckDivisor(uint64_t divisor) override {
    if (divisor == 0) Fail("divides by zero");
  }

  void CheckArgs(uint32_t bytes) override {
    if (bytes != args_bytes_) {
      Fail("takes ", bytes, " bytes of arguments, but was given ", args_bytes_);
    }
  }

  void Barrier(int line) override {
    Block& block = *running_->block;
    if (block.at_barrier != 0 && line != block.barrier_line) {
      Fail("is at a divergent barrier on line ", line,
           ": other threads wait on line ", block.barrier_line);
    }
    block.barrier_line = line;
    running_->state = Thread::State::kAtBarrier;
    if (++block.at_barrier == block_threads) {
      block.at_barrier = 0;
      block.shared->PassBarrier();
      for (Thread& thread : block.threads) MakeReady(thread);
    }
    Suspend();
  }

  uint32_t ShuffleXor(uint32_t value, int mask) override {
    const int width = machine_.warp_size;
    if (mask < 0 || mask >= width) {
      Fail("shuffles with mask ", mask, " in a warp of ", width);
    }
    Thread& self = *running_;
    self.offered = value;
    self.mask = mask;
    self.state = Thread::State::kAtShuffle;
    const uint32_t warp = self.index / width;
    if (++self.block->at_shuffle[warp] == width) {
      self.block->at_shuffle[warp] = 0;
      Thread* const lanes = &self.block->threads[warp * width];
      for (int lane = 0; lane < width; ++lane) {
        lanes[lane].received = lanes[lane ^ lanes[lane].mask].offered;
        MakeReady(lanes[lane]);
      }
    }
    Suspend();
    return self.received;
  }

  void CheckUniform(uint32_t value) override {
    // Each lane asks a lower one, so all are compared with the first.
    const uint32_t lane = thread_index % machine_.warp_size;
    if (ShuffleXor(value, static_cast<int>(lane & -lane)) != value) {
      Fail("uses tensor cores with other arguments than the rest of its warp");
    }
  }

  void* Shared(const void* key, uint32_t bytes) override {
    void* const object = running_->block->shared->Object(key, bytes);
    if (object == nullptr) Fail("needs more shared memory than a block has");
    return object;
  }

 private:
  uint32_t Below(uint32_t limit) { return machine_.random() % limit; }

  void Furnish(size_t slot) {
    Block& block = blocks_[slot];
    block.arena = on_chip_ + slot * SharedMemory::kArenaBytes;
    block.at_shuffle.resize(block_threads / machine_.warp_size);
    block.threads = std::vector<Thread>(block_threads);
    for (uint32_t i = 0; i < block_threads; ++i) {
      Thread& thread = block.threads[i];
      thread.block = &block;
      thread.index = i;
      thread.stack =
          on_chip_ + kStacksOffset + (slot * block_threads + i) * kStackBytes;
    }
  }

  void Start(Block& block) {
    ++started_;
    block.index = next_block_;
    next_block_ = (next_block_ + block_stride_) % block_count;
    block.shared.emplace(block.arena);
    block.unfinished = block_threads;
    for (Thread& thread : block.threads) {
      thread.turns = 0;
      MakeReady(thread);
    }
  }

  void MakeReady(Thread& thread) {
    thread.state = Thread::State::kReady;
    ready_.push_back(&thread);
  }

  void GiveTurn(Thread& thread) {
    running_ = &thread;
    thread_index = thread.index;
    block_index = thread.block->index;
    // Short turns find races, and long ones get through long loops.
    turn_left_ = 1 + Below(std::min(++thread.turns + 1, kLongestTurn));
    unfair_ = Below(4) == 0;
    highest_address_ = 0;
    if (!thread.context) {
      thread.context = fiber(std::allocator_arg, LentStack{thread.stack},
                             [this](fiber&& scheduler) {
                               scheduler_ = std::move(scheduler);
                               function_(on_chip_ + kArgsOffset, this);
                               running_->state = Thread::State::kDone;
                               return std::move(scheduler_);
                             });
    }
    thread.context = std::move(thread.context).resume();
  }

  void Suspend() { scheduler_ = std::move(scheduler_).resume(); }

  // A GPU does not promise to run the thread that another is waiting for. So an
  // unfair turn counts only accesses that move up through memory: an honest
  // loop does that or ends, while a thread that spins keeps the turn for ever.
  bool SpendsTurn(uintptr_t address) {
    if (unfair_ && address <= highest_address_) return false;
    highest_address_ = address;
    return --turn_left_ == 0;
  }

  // The limit grows with the work done, to allow more passes over the data.
  void NoteProgress() {
    steps_at_progress_ = steps_;
    step_limit_ = 4 * steps_ + machine_.step_budget;
  }

  absl::Status CheckGlobal(uintptr_t address, uint32_t bytes) {
    SJ_ASSIGN_OR_RETURN(const bool new_page, checker_.Check(address, bytes));
    if (new_page) NoteProgress();
    return absl::OkStatus();
  }

  // With no thread ready, any that waits will wait for ever.
  absl::Status FindStrandedThread() const {
    for (const Block& block : blocks_) {
      for (const Thread& thread : block.threads) {
        if (thread.state == Thread::State::kAtShuffle) {
          return Blame(thread, "is at a shuffle that part of its warp skips");
        }
        if (thread.state == Thread::State::kAtBarrier) {
          return Blame(thread, "is at a divergent barrier on line ",
                       block.barrier_line, ": only ", block.at_barrier, " of ",
                       block_threads, " threads reach it");
        }
      }
    }
    return absl::OkStatus();
  }

  template <typename... Pieces>
  static absl::Status Blame(const Thread& thread, const Pieces&... pieces) {
    return Error(kDeviceError, "block ", thread.block->index, ", thread ",
                 thread.index, " ", pieces...);
  }

  // The fiber is never resumed, so its frames must own nothing at this point.
  template <typename... Pieces>
  [[gnu::noinline]] void Fail(Pieces... pieces) {
    finding_ = Blame(*running_, pieces...);
    Suspend();
  }

  void Require(Access access, absl::Status status) {
    if (status.ok()) return;
    constexpr std::array kVerbs = {"reads ", "writes ", "updates "};
    finding_ = std::move(status);
    Fail(kVerbs[static_cast<size_t>(access)], finding_.message());
  }

  Machine& machine_;
  kernel::SimKernel function_;
  std::byte* on_chip_;
  size_t args_bytes_;
  AccessChecker checker_;
  absl::Status finding_;

  std::array<Block, kResidentBlocks> blocks_;
  uint32_t started_ = 0;
  uint32_t next_block_ = 0;
  uint32_t block_stride_ = 1;

  std::vector<Thread*> ready_;
  Thread* running_ = nullptr;
  fiber scheduler_;
  uint32_t turn_left_ = 0;
  bool unfair_ = false;
  uintptr_t highest_address_ = 0;

  int64_t steps_ = 0;
  int64_t steps_at_progress_ = 0;
  int64_t step_limit_ = 0;
};

}  // namespace

absl::Status RunGrid(Machine& machine, const Kernel& kernel, Geometry geometry,
                     absl::Span<const std::byte> args) {
  if (args.size() > kMaxArgsBytes) {
    return Error(kDeviceError, args.size(),
                 " bytes of arguments are over the limit of ", kMaxArgsBytes);
  }
  if (machine.on_chip == nullptr) machine.on_chip = ReservePages(kOnChipBytes);
  if (machine.on_chip == nullptr) {
    return Error(kMemoryError, "cannot allocate the threads' stacks");
  }
  return Grid(machine, kernel, geometry, args).Run();
}

}  // namespace sj::sim
