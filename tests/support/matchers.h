// Matchers for absl::Status and absl::StatusOr.

#ifndef SHAPEJIT_TESTS_SUPPORT_MATCHERS_H_
#define SHAPEJIT_TESTS_SUPPORT_MATCHERS_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "base/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"  // IWYU pragma: export

namespace sj {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

inline testing::AssertionResult IsError(const absl::Status& status,
                                        absl::StatusCode kind,
                                        const std::string& part) {
  if (status.code() == kind &&
      std::string(status.message()).find(part) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << status << "\nis not " << kind << " with \"" << part << '"';
}

// The value, for steps that a test cannot go on without. An error ends the test
// as a failure.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace sj

#define SJ_EXPECT_OK(result) EXPECT_EQ(::sj::StatusOf(result), absl::OkStatus())

// `part` is some of the message.
#define SJ_EXPECT_ERROR(result, kind, part) \
  EXPECT_TRUE(::sj::IsError(::sj::StatusOf(result), kind, part))

#endif  // SHAPEJIT_TESTS_SUPPORT_MATCHERS_H_
