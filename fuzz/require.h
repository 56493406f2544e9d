#ifndef SHAPEJIT_FUZZ_REQUIRE_H_
#define SHAPEJIT_FUZZ_REQUIRE_H_

#include <cstdlib>
#include <iostream>

namespace sj {

// Makes the input a finding unless `holds`. The pieces say what went wrong.
template <typename... Pieces>
void Require(bool holds, const Pieces&... pieces) {
  if (holds) return;
  (std::cerr << ... << pieces) << '\n';
  std::abort();
}

}  // namespace sj

#endif  // SHAPEJIT_FUZZ_REQUIRE_H_
