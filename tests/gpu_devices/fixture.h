// Runs a test against each vendor's double, and fails it for any breach of a
// driver's contract or anything left behind.

#ifndef SHAPEJIT_TESTS_GPU_DEVICES_FIXTURE_H_
#define SHAPEJIT_TESTS_GPU_DEVICES_FIXTURE_H_

#include <string>

#include "tests/gpu_devices/doubles/fake_gpu.h"
#include "tests/support/matchers.h"

namespace sj {

class WithDouble : public testing::TestWithParam<std::string> {
 protected:
  void TearDown() override {
    EXPECT_THAT(scene().violations, IsEmpty());
    // A context that has died frees nothing until the process ends.
    const bool died = gpu().primary(0)->sticky_error != fake::kSuccess;
    const std::vector<std::string> left = gpu().Reset();
    if (!died) {
      EXPECT_THAT(left, IsEmpty());
    }
  }

  static bool is_cuda() { return GetParam() == "cuda"; }
  static fake::Gpu& gpu() {
    return fake::Gpu::Of(is_cuda() ? fake::Vendor::kCuda : fake::Vendor::kHip);
  }
  static fake::Scene& scene() { return gpu().scene(); }
};

}  // namespace sj

#define SJ_FOR_EACH_VENDOR(suite)                                   \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values("cuda", "hip"), \
                           [](const auto& test) { return test.param; })

#endif  // SHAPEJIT_TESTS_GPU_DEVICES_FIXTURE_H_
