#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "bench/workload.h"

namespace bench {
namespace {

// The upper half of a float.
enum class Brain : uint16_t {};

float Widened(float x) { return x; }
float Widened(Brain x) {
  return std::bit_cast<float>(static_cast<uint32_t>(x) << 16);
}

template <typename T>
T Rounded(float x) {
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else {
    const auto bits = std::bit_cast<uint32_t>(x);
    return static_cast<Brain>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
  }
}

// Small integers, whose sums are the same in any order.
template <typename T>
Input Factor(const std::vector<int64_t>& shape, std::mt19937_64& generator) {
  std::vector<T> values(
      std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
  std::uniform_int_distribution<int> small(-4, 4);
  for (T& value : values) value = Rounded<T>(small(generator));
  return {std::move(values), shape,
          std::is_same_v<T, float> ? shapejit::kF32 : shapejit::kBF16};
}

template <typename T>
Workload Addbmm(int64_t batch, int64_t rows, int64_t depth, int64_t columns) {
  const auto loop = [=](const std::vector<Input>& in, void* output) {
    std::vector<float> sums(columns);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        sums[j] = Widened(in[0].As<T>()[i * columns + j]);
      }
      for (int64_t p = 0; p < batch * depth; ++p) {
        const float left =
            Widened(in[1].As<T>()[(p / depth * rows + i) * depth + p % depth]);
        const T* right = in[2].As<T>() + p * columns;
        for (int64_t j = 0; j < columns; ++j)
          sums[j] += left * Widened(right[j]);
      }
      std::ranges::transform(sums, static_cast<T*>(output) + i * columns,
                             Rounded<T>);
    }
  };
  std::mt19937_64 generator(batch);
  return {"addbmm",
          {Factor<T>({rows, columns}, generator),
           Factor<T>({batch, rows, depth}, generator),
           Factor<T>({batch, depth, columns}, generator)},
          {},
          loop};
}

// Overwrites `a`.
float LogdetLoop(float* a, int64_t n) {
  double log = 0;
  bool negative = false;
  for (int64_t k = 0; k < n; ++k) {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(a[i * n + k]) > std::abs(a[best * n + k])) best = i;
    }
    if (best != k) std::swap_ranges(a + k * n, a + k * n + n, a + best * n);
    const float pivot = a[k * n + k];
    negative ^= (pivot < 0) != (best != k);
    log += std::log(std::abs(pivot));
    for (int64_t i = k + 1; i < n; ++i) {
      const float factor = a[i * n + k] / pivot;
      for (int64_t j = k + 1; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
    }
  }
  return negative ? NAN : static_cast<float>(log);
}

// The matrices are well conditioned, need pivoting, and have positive
// determinants.
Workload Logdet(int64_t batch, int64_t n) {
  std::mt19937_64 generator(batch);
  std::uniform_real_distribution<float> fraction(-1, 1);
  std::vector<int64_t> places(n);
  std::iota(places.begin(), places.end(), 0);
  std::vector<float> values(batch * n * n);
  for (float& value : values) value = fraction(generator);
  for (int64_t b = 0; b < batch; ++b) {
    float* matrix = &values[b * n * n];
    std::ranges::shuffle(places, generator);
    for (int64_t i = 0; i < n; ++i) matrix[i * n + places[i]] = n;
    if (std::isnan(LogdetLoop(std::vector(matrix, matrix + n * n).data(), n))) {
      std::transform(matrix, matrix + n, matrix, std::negate());
    }
  }
  const auto loop = [=](const std::vector<Input>& in, void* output) {
    std::vector<float> matrix(n * n);
    for (int64_t b = 0; b < batch; ++b) {
      std::copy_n(in[0].As<float>() + b * n * n, n * n, matrix.begin());
      static_cast<float*>(output)[b] = LogdetLoop(matrix.data(), n);
    }
  };
  return {"logdet", {{std::move(values), {batch, n, n}}}, {}, loop, 1e-3F};
}

std::vector<Row> Define() {
  return {
      {"addbmm/f32_64x32x32x32", [] { return Addbmm<float>(64, 32, 32, 32); }},
      {"addbmm/f32_12x128x64x768",
       [] { return Addbmm<float>(12, 128, 64, 768); }},
      {"addbmm/f32_8x512x512x512",
       [] { return Addbmm<float>(8, 512, 512, 512); }},
      {"addbmm/bf16_8x512x512x512",
       [] { return Addbmm<Brain>(8, 512, 512, 512); }},
      {"logdet/100000x3x3", [] { return Logdet(100000, 3); }},
      {"logdet/4096x8x8", [] { return Logdet(4096, 8); }},
      {"logdet/256x32x32", [] { return Logdet(256, 32); }},
      {"logdet/1x512x512", [] { return Logdet(1, 512); }},
  };
}

const RowRegistration kRegistration(Define);

}  // namespace
}  // namespace bench
