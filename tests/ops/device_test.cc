// Memory, copies, streams and events.

#include <numeric>
#include <thread>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

std::vector<int32_t> Iota(size_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int32_t> Modulo(std::vector<int32_t> numbers, int32_t divisor) {
  for (int32_t& number : numbers) number %= divisor;
  return numbers;
}

Tensor Upload(const std::vector<int32_t>& numbers, const Stream& stream = {}) {
  Tensor tensor = TestDevice().Allocate(kI32, {std::ssize(numbers)});
  TestDevice().Copy(tensor.data(), numbers.data(), tensor.bytes(), stream);
  TestDevice().Synchronize(stream);
  return tensor;
}

TEST(Device, CopiesBytesAtAnyAlignment) {
  const Device& device = TestDevice();
  for (const int64_t size : {0, 1, 15, 4'097, 300'001}) {
    const Array bytes = Random(size).Integers(kU8, {size}, 0, 255);
    for (const uint8_t poison : kPoisons) {
      const Placed from(device, bytes, Layout::kContiguous, poison);
      const Placed to(device, kU8, {size}, Layout::kMisaligned, poison);
      device.Copy(to.view().data(), from.view().data(), size);
      const Placed::Contents contents = to.Read();
      EXPECT_EQ(Difference(contents.elements, bytes), "");
      EXPECT_TRUE(contents.poison_intact);
    }
  }
}

TEST(Device, RefusesAHugeAllocationAndCarriesOn) {
  ExpectError(SJ_ERROR_MEMORY, {},
              [] { TestDevice().Allocate(kU8, {int64_t{1} << 60}); });
  EXPECT_EQ(TestDevice().Read<int32_t>(Upload(Iota(5))), Iota(5));
}

TEST(Device, RunsAStreamInOrder) {
  const Device& device = TestDevice();
  const Stream stream = device.CreateStream();
  const std::vector<int32_t> numbers = Iota(20'000);
  const Tensor tensor = device.Allocate(kI32, {20'000});
  device.Copy(tensor.data(), numbers.data(), tensor.bytes(), stream);
  device.CallInto("fmod", {tensor, 101}, {tensor}, stream);
  device.CallInto("fmod", {tensor, 7}, {tensor}, stream);
  EXPECT_EQ(device.Read<int32_t>(tensor, stream),
            Modulo(Modulo(numbers, 101), 7));
}

TEST(Device, OrdersTwoStreamsByAnEvent) {
  const Device& device = TestDevice();
  const Stream producer = device.CreateStream();
  const Stream consumer = device.CreateStream();
  const Event produced(device);
  produced.Wait(consumer);  // With nothing recorded, there is no wait.
  for (const int32_t divisor : {101, 103}) {
    const Tensor tensor = Upload(Iota(20'000));
    device.CallInto("fmod", {tensor, divisor}, {tensor}, producer);
    produced.Record(producer);
    produced.Wait(consumer);
    device.CallInto("fmod", {tensor, 7}, {tensor}, consumer);
    EXPECT_EQ(device.Read<int32_t>(tensor, consumer),
              Modulo(Modulo(Iota(20'000), divisor), 7));
  }
}

TEST(Device, ReportsBadDataOnlyOnItsOwnStream) {
  const Device& device = TestDevice();
  const Stream faulty = device.CreateStream();
  const Stream healthy = device.CreateStream();
  const Tensor cells = Upload(Iota(3));
  const Tensor bad = Upload({5});
  const Tensor good = Upload({1});
  ExpectError(SJ_ERROR_INDEX, {"put_along_axis", "5"}, [&] {
    device.CallInto("put_along_axis", {cells, bad, 9, 0}, {cells}, faulty);
    EXPECT_NO_THROW(device.Synchronize(healthy));
    device.Synchronize(faulty);
  });
  device.CallInto("put_along_axis", {cells, good, 9, 0}, {cells}, faulty);
  EXPECT_EQ(device.Read<int32_t>(cells, faulty),
            (std::vector<int32_t>{0, 9, 2}));
}

TEST(Device, RunsOnePlanOnManyThreadsAndStreams) {
  const Device& device = TestDevice();
  Program program;
  program.Output(
      program.Call("bincount", {program.Input("i32[n]"), {"length", 4}}));
  const Plan plan(device, program);
  std::vector<std::jthread> threads;
  for (const int64_t each : {1, 1'000, 15'000}) {
    threads.emplace_back([&, each] {
      const Stream stream = device.CreateStream();
      const Tensor ids = Upload(Modulo(Iota(4 * each), 4), stream);
      for (int run = 0; run < 5; ++run) {
        EXPECT_EQ(device.Read<int64_t>(plan.Run({ids}, stream)[0], stream),
                  std::vector<int64_t>(4, each));
      }
    });
  }
}

}  // namespace
}  // namespace shapejit::conformance
