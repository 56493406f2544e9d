#include "tests/guest/heap/heap.h"

#include <cstdint>

#include "tests/guest/engine.h"

namespace shapejit::guest {
namespace {

void ExpectRunsNotToAllocate(const sj_runtime_options& options) {
  const Plan plan(Device(Runtime(options)), Request::Model());
  // This may start the threads.
  Request(kLarge).RunOn(plan);
  for (const int64_t size : {int64_t{0}, int64_t{77}, 2 * kLarge}) {
    Request request(size);
    const int64_t before_workspace = HeapRequests();
    request.workspace.resize(
        1 + plan.WorkspaceBytes({request.ids, request.weights}));
    const int64_t before = HeapRequests();
    ASSERT_GT(before, before_workspace);
    plan.RunInto({request.ids, request.weights}, {request.sums},
                 request.workspace.data(), request.workspace.size());
    EXPECT_EQ(HeapRequests(), before) << size;
    EXPECT_EQ(request.sums, request.expected);
  }
}

TEST(Heap, IsNotUsedByARunOnAnyThread) {
  ExpectRunsNotToAllocate({.num_threads = 3});
  ExpectRunsNotToAllocate(
      {.num_threads = 3,
       .parallel_for = [](void* /*context*/, int64_t count,
                          void (*task)(void*, int64_t), void* argument) {
         for (int64_t i = 0; i < count; ++i) task(argument, i);
       }});
}

}  // namespace
}  // namespace shapejit::guest
