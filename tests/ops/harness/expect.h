// The rules that hold for every operator. A test describes a call and its
// result as a Case, and these functions run it in all the ways that matter.

#ifndef SHAPEJIT_TESTS_OPS_HARNESS_EXPECT_H_
#define SHAPEJIT_TESTS_OPS_HARNESS_EXPECT_H_

#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "gtest/gtest.h"
#include "tests/ops/harness/array.h"
#include "tests/ops/harness/placed.h"
#include "tests/ops/harness/random.h"
#include "tests/ops/harness/suite.h"

namespace shapejit::conformance {

// An argument: a tensor, a scalar, a choice or a list.
using Operand = std::variant<Array, bool, int64_t, double, std::string,
                             std::vector<Array>, Shape, std::vector<double>>;

// A tensor as it is, or a scalar as a 0-d array of `scalar_dtype`.
Array AsArray(const Operand& operand, DType scalar_dtype);

struct Invocation {
  std::string op;
  std::vector<std::pair<std::string, Operand>> arguments;
};

struct Case {
  Invocation call;
  Array expected;
  Tolerance tolerance;
};

// Replaces what a reference computed with a result that is known beforehand,
// and expects the two to agree.
Case Giving(Case test, const std::vector<Number>& values);

// Calls eagerly: with an output that the call allocates, in every layout
// before kFar, and in mixtures of layouts. Each of these functions runs over
// both poisons, and checks that nothing but the output's elements has changed.
void ExpectEager(const Case& test);
// Only with all tensors in each of `layouts`, for cases that are large.
void ExpectEager(const Case& test, const std::vector<Layout>& layouts);
// Only with a layout for each tensor, and then one for the output.
void ExpectEagerWith(const Case& test, const std::vector<Layout>& layouts);

// Gives each tensor in turn the layout kFar. Offsets in elements pass 2^31 and
// 2^32 for dtypes of one byte and a first dim of 3 or more.
void ExpectFarOffsets(const Case& test);

// The output is the very elements of the argument `name`: eagerly, in every
// layout, and through a plan.
void ExpectInPlace(const Case& test, const std::string& name);

// For an output that partly overlaps an input, an eager call is right and a
// plan refuses. An output that overlaps itself is refused by both.
void ExpectOverlapRules(const Case& test);

// Runs a plan into a poisoned output with a poisoned workspace, and expects
// that it loads no kernel. Only the tensors of `test.call` are used.
void ExpectRun(const Plan& plan, const Case& test, bool strided = false);

// Prepares plans in which one size is static, a multiple of 16, at most 4096
// and unknown, for contiguous and for strided tensors, and runs each at several
// sizes. `shapes` has an entry such as "[N,8]" for each tensor argument.
void ExpectPlans(const std::vector<std::string>& shapes,
                 const std::function<Case(int64_t n)>& case_of_size);

// Expects an error whose message has all of `words`, from `action` or from the
// synchronisation after it.
void ExpectError(sj_error_code code, const std::vector<std::string>& words,
                 const std::function<void()>& action);
// The same for an eager call.
void ExpectRefused(const Invocation& call, sj_error_code code,
                   const std::vector<std::string>& words);
// The same for a call in place on the argument `name`, eagerly and through a
// plan, which must leave that argument as it was.
void ExpectRefusedInPlace(const Invocation& call, const std::string& name,
                          sj_error_code code,
                          const std::vector<std::string>& words);

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_HARNESS_EXPECT_H_
