#include <cstddef>
#include <cstdint>
#include <string>

#include "shapejit/shapejit.hpp"
#include "tests/gpu_devices/fixture.h"

namespace sj {
namespace {

using GpuAllocator = WithDouble;
SJ_FOR_EACH_VENDOR(GpuAllocator);

// Cuts pieces from one block of the second GPU's memory.
struct Arena {
  static void* Allocate(void* self, sj_location where, size_t bytes) {
    Arena& arena = *static_cast<Arena*>(self);
    EXPECT_EQ(where.type, arena.device.location().type);
    EXPECT_EQ(where.index, 1);
    std::byte* const data =
        arena.next + -reinterpret_cast<uintptr_t>(arena.next) % SJ_ALIGNMENT;
    arena.next = data + bytes;
    ++arena.live;
    return data;
  }

  static void Deallocate(void* self, sj_location /*where*/, void* /*data*/) {
    --static_cast<Arena*>(self)->live;
  }

  shapejit::Device device;
  shapejit::Tensor block = device.Allocate(shapejit::kU8, {1 << 20});
  std::byte* next = static_cast<std::byte*>(block.data());
  int live = 0;
};

TEST_P(GpuAllocator, TakesTheDriversPlace) {
  const std::string name = GetParam() + ":1";
  Arena arena = {shapejit::Device(shapejit::Runtime(), name)};
  ASSERT_THAT(scene().unsafe_calls, testing::Contains("Allocate"));
  scene().unsafe_calls.clear();
  {
    const shapejit::Device device(
        shapejit::Runtime({.allocate = Arena::Allocate,
                           .deallocate = Arena::Deallocate,
                           .allocator_context = &arena}),
        name);
    const shapejit::Tensor tensor = device.Allocate(shapejit::kI32, {1});
    const int32_t number = 7;
    device.Copy(tensor.data(), &number, sizeof(number));
    EXPECT_THAT(device.Read<int32_t>(tensor), ElementsAre(7));
    EXPECT_EQ(arena.live, 2);  // With the streams' fault records.
  }
  EXPECT_EQ(arena.live, 0);
  EXPECT_THAT(scene().unsafe_calls,
              Each(testing::Not(testing::AnyOf("Allocate", "Free"))));
}

}  // namespace
}  // namespace sj
