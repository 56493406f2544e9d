#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "shapejit/shapejit.h"

namespace {

// Destroys the error.
testing::AssertionResult Gives(sj_error* error, sj_error_code expected = SJ_OK,
                               const std::string& part = "") {
  const sj_error_code code = sj_error_get_code(error);
  const std::string message = sj_error_get_message(error);
  sj_error_destroy(error);
  if (code == expected && message.find(part) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "error " << code << ": " << message;
}

// Every kind of handle, and a plan for fmod(f32[n], 4).
class CApi : public testing::Test {
 protected:
  void SetUp() override { Create(); }
  void TearDown() override {
    for (int i = 0; i < kHandles; ++i) Destroy(i);
  }

  void Create() {
    std::array<sj_arg, 2> args = {sj_arg{.kind = SJ_ARG_VALUE}, kFour};
    ASSERT_TRUE(Gives(sj_runtime_create(nullptr, &runtime_)));
    ASSERT_TRUE(Gives(sj_device_open(runtime_, "cpu", &device_)));
    ASSERT_TRUE(Gives(sj_stream_create(device_, &stream_)));
    ASSERT_TRUE(Gives(sj_event_create(device_, &event_)));
    ASSERT_TRUE(Gives(sj_program_create(&program_)));
    ASSERT_TRUE(
        Gives(sj_program_add_input(program_, "f32[n]", &args[0].as.value)));
    ASSERT_TRUE(Gives(
        sj_program_add_call(program_, "fmod", args.data(), 2, &result_, 1)));
    ASSERT_TRUE(Gives(sj_program_add_output(program_, result_)));
    ASSERT_TRUE(Gives(sj_plan_create(device_, program_, nullptr, &plan_)));
  }

  // Destroying a handle again destroys NULL.
  void Destroy(int handle) {
    if (handle == 0) sj_runtime_destroy(std::exchange(runtime_, nullptr));
    if (handle == 1) sj_device_destroy(std::exchange(device_, nullptr));
    if (handle == 2) sj_stream_destroy(std::exchange(stream_, nullptr));
    if (handle == 3) sj_event_destroy(std::exchange(event_, nullptr));
    if (handle == 4) sj_program_destroy(std::exchange(program_, nullptr));
    if (handle == 5) sj_plan_destroy(std::exchange(plan_, nullptr));
  }

  sj_error* Call(const sj_tensor& input, const sj_tensor* output,
                 const sj_run_options* options = nullptr) {
    const std::array args = {
        sj_arg{.kind = SJ_ARG_TENSOR, .as = {.tensor = &input}}, kFour};
    return sj_call(device_, "fmod", args.data(), 2, output, 1, options);
  }

  static constexpr int kHandles = 6;
  static constexpr sj_arg kFour = {.kind = SJ_ARG_INT, .as = {.integer = 4}};

  sj_runtime* runtime_ = nullptr;
  sj_device* device_ = nullptr;
  sj_stream* stream_ = nullptr;
  sj_event* event_ = nullptr;
  sj_program* program_ = nullptr;
  sj_plan* plan_ = nullptr;
  sj_value result_ = 0;

  std::array<float, 3> data_ = {9, -7, 6};
  int64_t size_ = 2;
  sj_tensor tensor_ = {
      data_.data(), {SJ_HOST, 0}, 1, {SJ_FLOAT, 32, 1}, &size_};
};

TEST_F(CApi, EveryRequiredPointerIsChecked) {
  void* data = nullptr;
  sj_stats stats = {sizeof(stats)};
  int index = 0;
  for (sj_error* error :
       {sj_runtime_create(nullptr, nullptr),
        sj_runtime_get_stats(nullptr, &stats),
        sj_runtime_get_stats(runtime_, nullptr),
        sj_runtime_finish_uploads(nullptr),
        sj_device_open(nullptr, "cpu", &device_),
        sj_device_open(runtime_, nullptr, &device_),
        sj_device_open(runtime_, "cpu", nullptr),
        sj_device_allocate(nullptr, 1, &data),
        sj_device_allocate(device_, 1, nullptr),
        sj_device_copy(nullptr, nullptr, &size_, &index, 1),
        sj_device_copy(device_, nullptr, nullptr, &index, 1),
        sj_device_copy(device_, nullptr, &size_, nullptr, 1),
        sj_device_synchronize(nullptr, nullptr, -1),
        sj_stream_create(nullptr, &stream_),
        sj_stream_create(device_, nullptr),
        sj_stream_wrap(nullptr, nullptr, &stream_),
        sj_stream_wrap(device_, nullptr, nullptr),
        sj_event_create(nullptr, &event_),
        sj_event_create(device_, nullptr),
        sj_event_record(nullptr, stream_),
        sj_event_wait(nullptr, stream_),
        sj_call(nullptr, "fmod", &kFour, 1, &tensor_, 1, nullptr),
        sj_call(device_, nullptr, &kFour, 1, &tensor_, 1, nullptr),
        sj_call(device_, "fmod", nullptr, 1, &tensor_, 1, nullptr),
        sj_program_create(nullptr),
        sj_program_add_input(nullptr, "u8[]", &result_),
        sj_program_add_input(program_, nullptr, &result_),
        sj_program_add_input(program_, "u8[]", nullptr),
        sj_program_add_call(nullptr, "fmod", &kFour, 1, &result_, 1),
        sj_program_add_call(program_, nullptr, &kFour, 1, &result_, 1),
        sj_program_add_call(program_, "fmod", nullptr, 1, &result_, 1),
        sj_program_add_call(program_, "fmod", &kFour, 1, nullptr, 1),
        sj_program_add_output(nullptr, 0),
        sj_program_get_type(nullptr, 0, nullptr, nullptr),
        sj_program_get_size(nullptr, {}, nullptr, nullptr, nullptr),
        sj_program_compare_sizes(nullptr, {}, {}, nullptr),
        sj_program_compare_sizes(program_, {}, {}, nullptr),
        sj_plan_create(nullptr, program_, nullptr, &plan_),
        sj_plan_create(device_, nullptr, nullptr, &plan_),
        sj_plan_create(device_, program_, nullptr, nullptr),
        sj_plan_get_sizes(nullptr, &tensor_, 1, nullptr, nullptr, 0),
        sj_plan_get_sizes(plan_, nullptr, 1, nullptr, nullptr, 0),
        sj_plan_run(nullptr, &tensor_, 1, &tensor_, 1, nullptr),
        sj_plan_run(plan_, nullptr, 1, &tensor_, 1, nullptr),
        sj_plan_run(plan_, &tensor_, 1, nullptr, 1, nullptr)}) {
    EXPECT_TRUE(Gives(error, SJ_ERROR_VALUE, " is NULL")) << index;
    ++index;
  }
  sj_device_free(nullptr, nullptr);
  EXPECT_EQ(sj_device_get_location(nullptr).type, 0);
  EXPECT_EQ(sj_program_get_guard(nullptr, 0), nullptr);
  EXPECT_EQ(sj_plan_get_output_count(nullptr), 0);
  EXPECT_EQ(sj_plan_has_data_dependent_size(nullptr), 0);
}

TEST_F(CApi, SizesAreComparedAsFarAsTheTypesProve) {
  sj_value x = 0;
  ASSERT_TRUE(Gives(sj_program_add_input(program_, "u8[k%2<=8,k+1]", &x)));
  sj_size k = {};
  sj_size next = {};
  ASSERT_TRUE(Gives(sj_program_get_dim(program_, x, 0, &k)));
  ASSERT_TRUE(Gives(sj_program_get_dim(program_, x, 1, &next)));
  const auto orders = [&](sj_size left, sj_size right) {
    int32_t found = 0;
    EXPECT_TRUE(Gives(sj_program_compare_sizes(program_, left, right, &found)));
    return found;
  };
  EXPECT_EQ(orders(k, k), SJ_EQUAL);
  EXPECT_EQ(orders(next, k), SJ_GREATER);
  EXPECT_EQ(orders(k, {.number = 8}), SJ_LESS + SJ_EQUAL);
  EXPECT_EQ(orders(k, {.number = 3}), SJ_LESS + SJ_GREATER);
  EXPECT_EQ(orders(k, {.number = INT64_MAX}), SJ_LESS);

  int64_t least = 0;
  int64_t most = 0;
  const char* text = nullptr;
  ASSERT_TRUE(Gives(sj_program_get_size(program_, next, &least, &most, &text)));
  EXPECT_EQ(least, 1);
  EXPECT_EQ(most, 9);
  EXPECT_STREQ(text, "k+1");
  EXPECT_TRUE(Gives(sj_program_get_dim(program_, x, 2, &k), SJ_ERROR_INDEX,
                    "has no dim 2"));
  EXPECT_TRUE(Gives(
      sj_program_get_size(program_, {.unknown = 7}, nullptr, nullptr, nullptr),
      SJ_ERROR_VALUE, "has no size 7"));
}

TEST_F(CApi, AProfileAddsUpTheRunsOfItsOwnPlan) {
  sj_profile* profile = nullptr;
  ASSERT_TRUE(Gives(sj_profile_create(plan_, &profile)));
  std::array<float, 3> data = {5, 6, 7};
  const int64_t size = data.size();
  const sj_tensor tensor = {
      data.data(), {SJ_HOST, 0}, 1, {SJ_FLOAT, 32, 1}, &size};
  const sj_run_options options = {.struct_size = sizeof(options),
                                  .profile = profile};
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(Gives(sj_plan_run(plan_, &tensor, 1, &tensor, 1, &options)));
  }
  EXPECT_TRUE(
      Gives(Call(tensor, &tensor, &options), SJ_ERROR_VALUE, "another plan"));
  for (int i = 0; i < kHandles; ++i) Destroy(i);

  sj_profile_step step = {};
  ASSERT_TRUE(Gives(sj_profile_get_step(profile, 0, &step)));
  EXPECT_STREQ(step.description, "fmod(input f32[n])");
  EXPECT_EQ(step.runs, 2);
  EXPECT_EQ(step.bytes, 4 * sizeof(data));
  EXPECT_EQ(step.operations, 6);
  ASSERT_TRUE(Gives(sj_profile_get_step(profile, 1, &step)));
  EXPECT_EQ(step.description, nullptr);
  const char* table = nullptr;
  ASSERT_TRUE(Gives(sj_profile_describe(profile, &table)));
  EXPECT_THAT(table, testing::HasSubstr("The mean of 2 runs. The limits are"));
  sj_profile_destroy(profile);
}

TEST_F(CApi, AnyHandleMayOutliveAllTheOthers) {
  for (int last = 0; last < kHandles; ++last) {
    for (int i = 0; i < kHandles; ++i) {
      if (i != last) Destroy(i);
    }
    if (plan_ != nullptr) {
      EXPECT_TRUE(Gives(sj_plan_run(plan_, &tensor_, 1, &tensor_, 1, nullptr)));
    }
    if (device_ != nullptr) {
      EXPECT_TRUE(Gives(Call(tensor_, &tensor_)));
    }
    if (event_ != nullptr) {
      EXPECT_TRUE(Gives(sj_event_record(event_, nullptr)));
    }
    Destroy(last);
    Create();
  }
  EXPECT_THAT(data_, testing::ElementsAre(1, -3, 6));
}

TEST_F(CApi, StructsMayComeFromOlderAndNewerHeaders) {
  struct {
    sj_run_options known;
    int64_t added;
  } newer = {{sizeof(newer)}, 0};
  EXPECT_TRUE(Gives(Call(tensor_, &tensor_, &newer.known)));
  newer.added = 1;
  EXPECT_TRUE(Gives(Call(tensor_, &tensor_, &newer.known), SJ_ERROR_VALUE,
                    "does not know"));
  for (const size_t size : {size_t{0}, size_t{12}, SIZE_MAX}) {
    const sj_run_options options = {size};
    EXPECT_TRUE(Gives(Call(tensor_, &tensor_, &options), SJ_ERROR_VALUE,
                      "struct_size"));
  }

  sj_runtime_options older = {.struct_size = sizeof(older), .compile = 99};
  sj_runtime* runtime = nullptr;
  EXPECT_TRUE(Gives(sj_runtime_create(&older, &runtime), SJ_ERROR_VALUE, "99"));
  older.struct_size = offsetof(sj_runtime_options, compile);
  EXPECT_TRUE(Gives(sj_runtime_create(&older, &runtime)));

  sj_stats stats = {offsetof(sj_stats, disk_hits), -1, -1};
  EXPECT_TRUE(Gives(sj_runtime_get_stats(runtime, &stats)));
  EXPECT_EQ(stats.compiles, 0);
  EXPECT_EQ(stats.disk_hits, -1);
  sj_runtime_destroy(runtime);
}

TEST_F(CApi, RefusesBadTensorsWhereverTheyAre) {
  static constexpr int64_t kNegative = -2;
  static constexpr int64_t kHuge = INT64_MAX;
  static constexpr int64_t kLowest = INT64_MIN;
  struct Case {
    void (*spoil)(sj_tensor&);
    sj_error_code code;
    const char* message;
  };
  const std::vector<Case> cases = {
      {[](sj_tensor& t) { t.data = nullptr; }, SJ_ERROR_SHAPE, "null data"},
      {[](sj_tensor& t) { t.byte_offset = 2; }, SJ_ERROR_VALUE, "not aligned"},
      {[](sj_tensor& t) { t.device.type = SJ_CUDA; }, SJ_ERROR_VALUE, "{2, 0}"},
      {[](sj_tensor& t) { t.ndim = 9; }, SJ_ERROR_SHAPE, "rank (9)"},
      {[](sj_tensor& t) { t.ndim = -2; }, SJ_ERROR_SHAPE, "rank (-2)"},
      {[](sj_tensor& t) { t.dtype.lanes = 4; }, SJ_ERROR_TYPE, "4 lanes"},
      {[](sj_tensor& t) { t.dtype.bits = 24; }, SJ_ERROR_TYPE, "24 bits"},
      {[](sj_tensor& t) { t.dtype.code = 200; }, SJ_ERROR_TYPE, "code 200"},
      {[](sj_tensor& t) { t.shape = nullptr; }, SJ_ERROR_VALUE, "is null"},
      {[](sj_tensor& t) { t.shape = &kNegative; }, SJ_ERROR_SHAPE, "[-2]"},
      {[](sj_tensor& t) { t.shape = &kHuge; }, SJ_ERROR_SHAPE, "overflows"},
      {[](sj_tensor& t) { t.strides = &kHuge; }, SJ_ERROR_SHAPE, "strides"},
      {[](sj_tensor& t) { t.strides = &kLowest; }, SJ_ERROR_SHAPE, "strides"}};
  for (const auto& [spoil, code, message] : cases) {
    sj_tensor bad = tensor_;
    spoil(bad);
    for (sj_error* error :
         {Call(bad, &tensor_), Call(tensor_, &bad),
          sj_plan_run(plan_, &bad, 1, &tensor_, 1, nullptr),
          sj_plan_run(plan_, &tensor_, 1, &bad, 1, nullptr)}) {
      EXPECT_TRUE(Gives(error, code, message)) << message;
    }
  }
  EXPECT_THAT(data_, testing::ElementsAre(9, -7, 6));
}

TEST_F(CApi, RefusesBadArguments) {
  const auto call = [&](const sj_arg& arg) {
    return sj_call(device_, "fmod", &arg, 1, &tensor_, 1, nullptr);
  };
  EXPECT_TRUE(Gives(call({.kind = 42}), SJ_ERROR_TYPE, "42"));
  EXPECT_TRUE(Gives(call({.kind = SJ_ARG_VALUE}), SJ_ERROR_TYPE, "tensors"));
  EXPECT_TRUE(Gives(call({.kind = SJ_ARG_TENSOR}), SJ_ERROR_VALUE, "NULL"));
  EXPECT_TRUE(Gives(call({.kind = SJ_ARG_STRING}), SJ_ERROR_VALUE, "NULL"));
  EXPECT_TRUE(Gives(call(kFour), SJ_ERROR_VALUE, "other is missing"));
  EXPECT_TRUE(
      Gives(sj_call(device_, "fmod", &kFour, SIZE_MAX, nullptr, 1, nullptr),
            SJ_ERROR_VALUE, "limit"));
  EXPECT_TRUE(Gives(sj_program_get_type(program_, -1, nullptr, nullptr),
                    SJ_ERROR_VALUE, "no value -1"));
}

TEST_F(CApi, TakesListsOfTensors) {
  std::array<int32_t, 3> elements = {1, 2, 3};
  std::array<int32_t, 6> result = {};
  const std::array<int64_t, 4> sizes = {3, 1, 2, 3};
  const auto tensor = [](int32_t* data, int32_t rank, const int64_t* shape) {
    return sj_tensor{data, {SJ_HOST, 0}, rank, {SJ_INT, 32, 1}, shape};
  };
  const sj_tensor all = tensor(elements.data(), 1, sizes.data());
  const sj_tensor last = tensor(&elements[2], 1, &sizes[1]);
  const sj_tensor out = tensor(result.data(), 2, &sizes[2]);
  const auto call = [&](const sj_arg* items, size_t count) {
    const std::array<sj_arg, 3> args = {
        {{nullptr, SJ_ARG_LIST, {.list = {items, count}}},
         {nullptr, SJ_ARG_INT, {.integer = 0}},
         {nullptr, SJ_ARG_INT, {.integer = 2}}}};
    return sj_call(device_, "chunk_cat", args.data(), 3, &out, 1, nullptr);
  };
  const std::array<sj_arg, 3> items = {
      {{nullptr, SJ_ARG_TENSOR, {.tensor = &all}},
       {nullptr, SJ_ARG_TENSOR, {.tensor = &last}},
       kFour}};
  EXPECT_TRUE(Gives(call(items.data(), 2)));
  EXPECT_THAT(result, testing::ElementsAre(1, 2, 3, 3, 0, 0));
  EXPECT_TRUE(Gives(call(items.data(), 3), SJ_ERROR_TYPE, "only tensors"));
  EXPECT_TRUE(Gives(call(nullptr, 0), SJ_ERROR_VALUE, "tensors must be"));
  EXPECT_TRUE(Gives(call(nullptr, 2), SJ_ERROR_VALUE, "NULL"));
}

TEST_F(CApi, HonoursByteOffsetsAndEmptyTensorsWithNoData) {
  tensor_.byte_offset = sizeof(float);
  EXPECT_TRUE(Gives(Call(tensor_, &tensor_)));
  EXPECT_THAT(data_, testing::ElementsAre(9, -3, 2));
  size_ = 0;
  tensor_.data = nullptr;
  EXPECT_TRUE(Gives(Call(tensor_, &tensor_)));
}

TEST_F(CApi, ReportsMemoryThatCannotBeHad) {
  void* data = nullptr;
  EXPECT_TRUE(Gives(sj_device_allocate(device_, size_t{1} << 62, &data),
                    SJ_ERROR_MEMORY, "4611686018427387904"));
  const sj_run_options options = {
      .struct_size = sizeof(options),
      .allocate_output = [](void*, size_t, const sj_tensor*, size_t) -> void* {
        return nullptr;
      }};
  EXPECT_TRUE(Gives(Call(tensor_, nullptr, &options), SJ_ERROR_MEMORY,
                    "(out of fmod), f32[2]: cannot allocate 8 bytes"));
}

TEST_F(CApi, GivesTypesBeforeAndAfterSizesAreKnown) {
  sj_type type;
  const char* text = nullptr;
  ASSERT_TRUE(Gives(sj_program_get_type(program_, result_, &type, &text)));
  EXPECT_STREQ(text, "f32[n]");
  EXPECT_EQ(type.shape[0], -1);
  tensor_.data = nullptr;
  ASSERT_TRUE(Gives(sj_plan_get_sizes(plan_, &tensor_, 1, nullptr, &type, 1)));
  EXPECT_EQ(type.ndim, 1);
  EXPECT_EQ(type.shape[0], 2);
}

}  // namespace
