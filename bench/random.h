// Seeded inputs.

#ifndef SHAPEJIT_BENCH_RANDOM_H_
#define SHAPEJIT_BENCH_RANDOM_H_

#include <cstdint>
#include <random>
#include <vector>

namespace bench {

inline constexpr int64_t k4M = int64_t{1} << 22;

template <typename Distribution>
auto Draw(int64_t count, Distribution distribution, uint64_t seed = 1) {
  std::mt19937_64 generator(seed);
  std::vector<typename Distribution::result_type> values(count);
  for (auto& value : values) value = distribution(generator);
  return values;
}

inline std::vector<int64_t> Ids(int64_t count, int64_t limit) {
  return Draw(count, std::uniform_int_distribution<int64_t>(0, limit - 1));
}

inline std::vector<float> Normals(int64_t count, uint64_t seed) {
  return Draw(count, std::normal_distribution<float>(), seed);
}

}  // namespace bench

#endif  // SHAPEJIT_BENCH_RANDOM_H_
