#ifndef SHAPEJIT_TESTS_SUPPORT_RANDOM_H_
#define SHAPEJIT_TESTS_SUPPORT_RANDOM_H_

#include <cstdint>
#include <iterator>
#include <random>

namespace sj {

// Gives the same numbers with every standard library, which the distributions
// of <random> do not.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Bits() { return engine_(); }
  // Inclusive.
  int64_t Between(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(Bits() % (max - min + 1));
  }
  bool OneIn(int count) { return Bits() % count == 0; }
  template <typename Items>
  auto Pick(const Items& items) {
    return items[Bits() % std::size(items)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_SUPPORT_RANDOM_H_
