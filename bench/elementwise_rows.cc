// The elementwise operators, and the loss that sums one.

#include <algorithm>
#include <cmath>
#include <utility>

#include "bench/random.h"
#include "bench/workload.h"

namespace bench {
namespace {

using shapejit::kBool;
using shapejit::kF16;
using shapejit::kF32;

template <typename T>
Workload FloatFmod(int64_t count, shapejit::DType dtype) {
  const auto operand = [=](uint64_t seed) {
    std::vector<T> values;
    values.reserve(count);
    for (const float normal : Normals(count, seed)) {
      const auto value = static_cast<T>(normal);
      // A zero divisor gives a NaN, whose bytes are not defined.
      values.push_back(value == 0 ? T{1} : value);
    }
    return Input(std::move(values), {count}, dtype);
  };
  const auto loop = [=](const Inputs& in, void* output) {
    const T* a = in[0].As<T>();
    const T* b = in[1].As<T>();
    for (int64_t i = 0; i < count; ++i) {
      static_cast<T*>(output)[i] = static_cast<T>(
          std::fmod(static_cast<float>(a[i]), static_cast<float>(b[i])));
    }
  };
  return {"fmod", {operand(2), operand(3)}, {}, loop};
}

Workload IntegerFmod(int64_t count, int64_t divisor) {
  const auto loop = [=](const Inputs& in, void* output) {
    const auto* a = in[0].As<int64_t>();
    for (int64_t i = 0; i < count; ++i)
      static_cast<int64_t*>(output)[i] = a[i] % divisor;
  };
  const std::uniform_int_distribution<int64_t> range(-(int64_t{1} << 40),
                                                     int64_t{1} << 40);
  return {"fmod", {{Draw(count, range), {count}}}, {{"other", divisor}}, loop};
}

template <typename T>
std::vector<T> ZerosAndOnes(int64_t count, uint64_t seed) {
  const auto bits = Draw(count, std::uniform_int_distribution<int>(0, 1), seed);
  return {bits.begin(), bits.end()};
}

// A square mask for each of a batch, with one row for each.
Workload MaskAnd(int64_t batch, int64_t side) {
  const auto loop = [=](const Inputs& in, void* output) {
    for (int64_t row = 0; row < batch * side; ++row) {
      const bool* a = in[0].As<bool>() + row * side;
      const bool* b = in[1].As<bool>() + row / side * side;
      std::transform(a, a + side, b, static_cast<bool*>(output) + row * side,
                     std::bit_and());
    }
  };
  return {
      "logical_and",
      {{ZerosAndOnes<uint8_t>(batch * side * side, 2),
        {batch, 1, side, side},
        kBool},
       {ZerosAndOnes<uint8_t>(batch * side, 3), {batch, 1, 1, side}, kBool}},
      {},
      loop};
}

Workload FloatAnd(int64_t count) {
  const auto loop = [=](const Inputs& in, void* output) {
    const auto* a = in[0].As<float>();
    std::transform(
        a, a + count, in[1].As<float>(), static_cast<bool*>(output),
        [](float x, float y) { return std::bit_and()(x != 0, y != 0); });
  };
  return {"logical_and",
          {{ZerosAndOnes<float>(count, 2), {count}},
           {ZerosAndOnes<float>(count, 3), {count}}},
          {},
          loop};
}

Workload NotOfLeftHalf(int64_t side) {
  Input half(ZerosAndOnes<int32_t>(side * side, 2), {side, side / 2});
  half.strides = {side, 1};
  const auto loop = [=](const Inputs& in, void* output) {
    for (int64_t row = 0; row < side; ++row) {
      const int32_t* x = in[0].As<int32_t>() + row * side;
      std::transform(x, x + side / 2,
                     static_cast<bool*>(output) + row * (side / 2),
                     std::logical_not());
    }
  };
  return {"logical_not", {half}, {}, loop};
}

Workload GaussianNllLoss(const std::vector<int64_t>& shape, int64_t count) {
  const auto loop = [=](const Inputs& in, void* output) {
    double sum = 0;
    for (int64_t i = 0; i < count; ++i) {
      const float var = std::max(in[2].As<float>()[i], 1e-6F);
      const float error = in[0].As<float>()[i] - in[1].As<float>()[i];
      sum += (std::log(var) + error * error / var) / 2;
    }
    *static_cast<float*>(output) =
        static_cast<float>(sum / static_cast<double>(count));
  };
  return {"gaussian_nll_loss",
          {{Normals(count, 2), shape},
           {Normals(count, 3), shape},
           {Draw(count, std::uniform_real_distribution<float>(0.5, 2)), shape}},
          {},
          loop,
          1e-5F};
}

std::vector<Row> Define() {
  return {
      {"fmod/f32_1024", [] { return FloatFmod<float>(1024, kF32); }},
      {"fmod/f32_4M", [] { return FloatFmod<float>(k4M, kF32); }},
      {"fmod/f16_4M", [] { return FloatFmod<_Float16>(k4M, kF16); }},
      {"fmod/i64_4M_by_scalar", [] { return IntegerFmod(k4M, 1000); }},
      {"logical_and/bool_8x1024x1024", [] { return MaskAnd(8, 1024); }},
      {"logical_and/f32_4M", [] { return FloatAnd(k4M); }},
      {"logical_not/half_of_2048x2048", [] { return NotOfLeftHalf(2048); }},
      {"gaussian_nll_loss/256x1",
       [] { return GaussianNllLoss({256, 1}, 256); }},
      {"gaussian_nll_loss/8x1x480x640",
       [] { return GaussianNllLoss({8, 1, 480, 640}, 8 * 480 * 640); }},
  };
}

const RowRegistration kRegistration(Define);

}  // namespace
}  // namespace bench
