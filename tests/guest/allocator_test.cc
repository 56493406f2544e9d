#include <array>
#include <cstddef>
#include <new>
#include <optional>
#include <stdexcept>

#include "tests/guest/engine.h"

namespace shapejit::guest {
namespace {

class CallersAllocator : public testing::TestWithParam<const char*> {
 protected:
  Allocator allocator_;
  const Device device_{Runtime(allocator_.Serve()), GetParam()};
};
INSTANTIATE_TEST_SUITE_P(, CallersAllocator, testing::Values("cpu", "sim"),
                         [](const auto& test) { return test.param; });

TEST_P(CallersAllocator, SuppliesTensorsAndOutputs) {
  EXPECT_TRUE(allocator_.Owns(device_.Allocate(kF32, {0}).data()));
  EXPECT_EQ(allocator_.live_bytes(), 0);
  const Tensor result = device_.Call("fmod", {Floats{5, 7}, 4});
  EXPECT_TRUE(allocator_.Owns(result.data()));
  EXPECT_EQ(device_.Read<float>(result), (Floats{1, 3}));
}

TEST_P(CallersAllocator, SuppliesScratchMemoryUntilItsStreamIsDestroyed) {
  std::optional<Stream> stream = device_.CreateStream();
  // The output overlaps the input, which must therefore be copied.
  Floats data = {5, 6, 7, 8};
  device_.CallInto("fmod", {TensorView(data.data(), {3}), 4},
                   {TensorView(&data[1], {3})}, *stream);
  EXPECT_EQ(data, (Floats{5, 1, 2, 3}));
  EXPECT_GE(allocator_.live_bytes(), 3 * sizeof(float));
  stream.reset();
  EXPECT_EQ(allocator_.live_bytes(), 0);
}

TEST_P(CallersAllocator, HoldsAPlansConstantsUntilItIsDestroyed) {
  Floats divisors(1000, 4);
  Program program;
  program.Output(program.Call(
      "fmod", {program.Input("f32[1]"), program.Constant(divisors)}));
  std::optional<Plan> plan(std::in_place, device_, program);
  EXPECT_GE(allocator_.live_bytes(), 1000 * sizeof(float));
  divisors = {};
  EXPECT_EQ(device_.Read<float>(plan->Run({Floats{7}}).at(0)), Floats(1000, 3));
  plan.reset();
  EXPECT_EQ(allocator_.live_bytes(), 0);
}

TEST_P(CallersAllocator, IsNotAskedByARunWithItsOwnWorkspaceAndStream) {
  const Plan plan(device_, Request::Model());
  const Stream stream = device_.WrapStream(nullptr);
  const size_t before = allocator_.live_bytes();
  Request request(100);
  EXPECT_EQ(request.RunOn(plan, stream), request.expected);
  EXPECT_GT(request.workspace.size(), 0);
  EXPECT_EQ(allocator_.live_bytes(), before);
}

// Hands out the same bytes each time.
struct OneBlock {
  Device Open() {
    return Device(Runtime({.allocate = Allocate,
                           .deallocate = Deallocate,
                           .allocator_context = this}));
  }

  static void* Allocate(void* self, sj_location /*where*/, size_t /*bytes*/) {
    return static_cast<OneBlock*>(self)->give();
  }

  static void Deallocate(void* self, sj_location /*where*/, void* data) {
    static_cast<OneBlock*>(self)->returned = data;
    throw std::runtime_error("from a destructor, this would end the process");
  }

  alignas(SJ_ALIGNMENT) std::array<std::byte, SJ_ALIGNMENT> bytes{};
  std::function<void*()> give;
  void* returned = nullptr;
};

TEST(BadAllocator, CostsAnErrorAndNothingElse) {
  OneBlock block;
  const Device device = block.Open();
  const auto allocate = [&] { device.Allocate(kU8, {8}); };

  block.give = []() -> void* { return nullptr; };
  EXPECT_THAT(allocate, FailsWith(SJ_ERROR_MEMORY, "8 bytes on cpu"));
  block.give = []() -> void* { throw std::bad_alloc(); };
  EXPECT_THAT(allocate, FailsWith(SJ_ERROR_MEMORY, "out of memory"));
  block.give = []() -> void* { throw 1; };
  EXPECT_THAT(allocate, FailsWith(SJ_ERROR_INTERNAL, "a callback threw"));
  EXPECT_EQ(block.returned, nullptr);

  block.give = [&] { return &block.bytes[SJ_ALIGNMENT / 2]; };
  EXPECT_THAT(allocate, FailsWith(SJ_ERROR_VALUE, "not aligned"));
  EXPECT_EQ(block.returned, &block.bytes[SJ_ALIGNMENT / 2]);

  block.give = [&] { return block.bytes.data(); };
  allocate();
  EXPECT_EQ(block.returned, block.bytes.data());
}

TEST(BadAllocator, IsRefusedIfHalfOfItIsMissing) {
  EXPECT_THAT([] { return Runtime({.allocate = OneBlock::Allocate}); },
              FailsWith(SJ_ERROR_VALUE, "must be set together"));
}

TEST(BadAllocator, ForOutputsMayThrow) {
  const Device device{Runtime()};
  const Floats input = {5};
  const TensorView view(input);
  const sj_tensor tensor = view.c_tensor();
  const std::array args = {
      sj_arg{.kind = SJ_ARG_TENSOR, .as = {.tensor = &tensor}},
      sj_arg{.kind = SJ_ARG_INT, .as = {.integer = 4}}};
  const sj_run_options options = {
      .struct_size = sizeof(options),
      .allocate_output = [](void*, size_t, const sj_tensor*, size_t) -> void* {
        throw std::runtime_error("the arena is closed");
      }};
  sj_error* const error =
      sj_call(device.get(), "fmod", args.data(), 2, nullptr, 1, &options);
  EXPECT_STREQ(sj_error_get_message(error), "the arena is closed");
  sj_error_destroy(error);
}

}  // namespace
}  // namespace shapejit::guest
