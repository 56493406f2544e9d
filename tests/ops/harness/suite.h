// What the command line chose for this run of the suite.

#ifndef SHAPEJIT_TESTS_OPS_HARNESS_SUITE_H_
#define SHAPEJIT_TESTS_OPS_HARNESS_SUITE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "shapejit/shapejit.hpp"

namespace shapejit::conformance {

const Device& TestDevice();
const std::string& TestDeviceName();

// How often the device's runtime has compiled a kernel or read one from disk.
int64_t KernelsLoaded();

// The dtypes that a test is to loop over: all, or with --thin every third.
// Tests that pass different values of `phase` keep different thirds.
std::vector<DType> Sweep(const std::vector<DType>& dtypes, int phase = 0);

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_HARNESS_SUITE_H_
