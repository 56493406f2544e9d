// Kernels for the simulator's tests. Most make one mistake if `broken` is set,
// and are otherwise correct.

#include "templates/gpu/atomics.h"
#include "templates/gpu/pack.h"
#include "templates/gpu/thread.h"
#if SJ_WARP_SIZE == 32
#include "templates/gpu/tensor_cores.h"
#endif

namespace sj::kernel {

struct Config {};

// The same as in simulator.h.
struct Args {
  int32_t* data;
  int64_t count;
  bool broken;
  FaultSink sink;
};

SJ_INLINE int64_t GridIndex() {
  return int64_t{BlockIndex()} * BlockThreads() + ThreadIndex();
}
SJ_INLINE int64_t GridThreads() {
  return int64_t{BlockCount()} * BlockThreads();
}

#define TEST_KERNEL(name)           \
  template <typename C>             \
  SJ_INLINE void name(const Args&); \
  SJ_KERNEL(name)                   \
  template <typename C>             \
  SJ_INLINE void name([[maybe_unused]] const Args& args)

using Tile = int32_t[kBlockThreads];

TEST_KERNEL(reverse) {
  Tile& tile = Shared<Tile>();
  tile[ThreadIndex()] = 0;
  Barrier();
  tile[ThreadIndex()] = ThreadIndex();
  if (!args.broken) Barrier();
  args.data[ThreadIndex()] = tile[BlockThreads() - 1 - ThreadIndex()];
}

TEST_KERNEL(overrun_sized_shared) {
  SizedShared<int32_t>()[ThreadIndex() + args.broken] = 0;
}

#if SJ_WARP_SIZE == 32
struct alignas(kFragmentAlignment) Squares {
  float rows[kFragmentSide][2 * kFragmentSide];
};

TEST_KERNEL(store_apart) {
  const int column = args.broken && ThreadIndex() == 21 ? kFragmentSide : 0;
  SumFragment().Store(&Shared<Squares>().rows[0][column], 2 * kFragmentSide);
}

TEST_KERNEL(store_misaligned) {
  SumFragment().Store(&Shared<Squares>().rows[0][args.broken ? 4 : 8],
                      2 * kFragmentSide);
}
#endif

TEST_KERNEL(count_in_shared) {
  int32_t& total = Shared<int32_t>();
  if (ThreadIndex() == 0 && !args.broken) total = 0;
  Barrier();
  AtomicAdd(&total, 1);
  Barrier();
  if (ThreadIndex() == 0) AtomicAdd(args.data, total);
}

TEST_KERNEL(overrun_shared) {
  int32_t* const tile = Shared<Tile>();
  tile[ThreadIndex() + args.broken] = 0;
}

TEST_KERNEL(fill_shared) {
  Shared<uint8_t[48 << 10]>()[ThreadIndex()] = 0;
  if (args.broken) Shared<Tile>()[ThreadIndex()] = 0;
}

TEST_KERNEL(leave_early) {
  const bool idle = ThreadIndex() >= args.count;
  if (idle && args.broken) return;
  Barrier();
  if (!idle) args.data[ThreadIndex()] = 1;
}

TEST_KERNEL(two_barriers) {
  if ((args.broken ? ThreadIndex() : BlockIndex()) % 2 == 0) {
    Barrier();
  } else {
    Barrier();
  }
}

TEST_KERNEL(shuffle_some) {
  if (ThreadIndex() < kWarpSize - args.broken) ShuffleXor(1, 1);
}

TEST_KERNEL(shuffle_far) { ShuffleXor(1, args.broken ? 32 : kWarpSize / 2); }

// Adds up the threads' numbers, which ride in both halves of 64 bits.
TEST_KERNEL(sum_by_warps) {
  int64_t sum = ThreadIndex() * 0x100000001;
  for (int mask = (args.broken ? 32 : kWarpSize) / 2; mask > 0; mask /= 2) {
    sum += ShuffleXor(sum, mask);
  }
  if (ThreadIndex() % kWarpSize == 0) {
    AtomicAdd(&args.data[0], static_cast<int32_t>(sum));
    AtomicAdd(&args.data[1], static_cast<int32_t>(sum >> 32));
  }
}

// Writes ones, four at a time.
TEST_KERNEL(fill_with_tail) {
  const int64_t packs = args.count / 4;
  for (int64_t i = GridIndex(); i < packs; i += GridThreads()) {
    StorePack(args.data + 4 * i, Pack<int32_t, 4>{{1, 1, 1, 1}});
  }
  const int64_t tail = 4 * packs + GridIndex();
  if (tail < args.count && !args.broken) args.data[tail] = 1;
}

TEST_KERNEL(fill) {
  for (int64_t i = GridIndex(); i < args.count + args.broken;
       i += GridThreads()) {
    args.data[i] = 1;
  }
}

TEST_KERNEL(copy_previous) {
  if (GridIndex() == 0) args.data[1] = args.data[-int{args.broken}];
}

TEST_KERNEL(copy_pack) {
  if (GridIndex() == 0) {
    StorePack(args.data, LoadPack<4>(args.data + (args.broken ? 5 : 4)));
  }
}

TEST_KERNEL(divide) {
  if (GridIndex() == 0) args.data[0] = 12 / args.count;
}

TEST_KERNEL(increment) {
  if (args.broken) {
    ++args.data[0];
  } else {
    AtomicUpdate(args.data, [](int32_t value) { return value + 1; });
  }
}

TEST_KERNEL(increment_by_block) {
  if (ThreadIndex() == 0) increment<C>(args);
}

TEST_KERNEL(increment_under_lock) {
  if (!args.broken) return AtomicAdd(args.data, 1);
  int32_t* const lock = &args.data[1];
  for (int32_t held = 1; held != 0;) {
    AtomicUpdate(lock, [&](int32_t value) {
      held = value;
      return 1;
    });
  }
  ++args.data[0];
  AtomicMin(lock, 0);
}

// An even number never gets to an odd count, and the loop touches no memory.
TEST_KERNEL(count_up) {
  for (uint32_t i = 0; i != args.count; i += args.broken ? 2 : 1) {
  }
}

// Leaves in data[1 + i] the thread whose update came i-th, and counts in
// data[0].
TEST_KERNEL(take_ticket) {
  int32_t ticket = 0;
  AtomicUpdate(args.data, [&](int32_t next) { return (ticket = next) + 1; });
  args.data[1 + ticket] = GridIndex();
}

// On the members of Totals in device_test.cc.
TEST_KERNEL(every_atomic) {
  const int32_t value = GridIndex() - 100;
  AtomicMax(&args.data[0], value);
  AtomicMin(&args.data[1], value);
  AtomicMax(reinterpret_cast<uint32_t*>(&args.data[2]), value);
  AtomicAdd(reinterpret_cast<float*>(&args.data[3]), 0x1p-149F);
  AtomicUpdate(reinterpret_cast<float*>(&args.data[4]),
               [](float) { return __builtin_nanf(""); });
#if SJ_ATOMICS_64
  AtomicAdd(reinterpret_cast<int64_t*>(&args.data[6]), int64_t{1} << 32);
  AtomicAdd(reinterpret_cast<double*>(&args.data[8]), 0.5);
#endif
}

TEST_KERNEL(report) { Report(args.sink, GridIndex(), -GridIndex()); }

}  // namespace sj::kernel
