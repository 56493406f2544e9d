// What an operator declares when a plan is prepared.

#ifndef SHAPEJIT_OPS_CORE_LOWERING_H_
#define SHAPEJIT_OPS_CORE_LOWERING_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "jit/kernel_spec.h"
#include "ops/core/call.h"
#include "ops/core/expression.h"
#include "runtime/target.h"
#include "shape/dim.h"

namespace sj {

struct LoweringOptions {
  Target target;
  // DeviceInfo::concurrency. It may shape scratch memory, but never a kernel.
  int concurrency = 1;
  // Whether what is known of sizes and layouts is compiled in.
  bool specialize = true;
  // Whether float sums must give the same bits in every run. Like
  // `concurrency`, it may choose among kernels but never changes one.
  bool deterministic = false;
};

// The kernels of one KernelSpec. `kernels[i]` is its i-th.
struct KernelSet {
  struct Id {
    int index;
  };

  int first = 0;

  Id operator[](int i) const { return {first + i}; }
};

struct SizeId {
  int index = 0;
};

// Finds the value of a node's measured size, and so waits for the device. The
// node's outputs do not exist yet.
using Measure = std::function<absl::StatusOr<int64_t>(Launch&)>;

// The elementwise operators that have been joined to a node.
struct Joined {
  std::optional<Expression> prologue;
  std::optional<Expression> epilogue;
};

// All that a node needs in order to run.
struct Needs {
  std::vector<KernelSpec> kernels;
  std::vector<TensorType> scratch;
  std::vector<Dim> sizes;
  std::vector<int> in_place_inputs;
  Measure measure;
};

// A node's tensors are numbered in this order: the call's inputs, those of what
// is joined to it, outputs and scratch.
class Lowering {
 public:
  Lowering(const LoweringOptions& options, std::vector<Operand> outputs,
           Joined joined = {})
      : options_(options),
        outputs_(std::move(outputs)),
        joined_(std::move(joined)) {}

  const Target& target() const { return options_.target; }
  int concurrency() const { return options_.concurrency; }
  bool specialize() const { return options_.specialize; }
  bool deterministic() const { return options_.deterministic; }
  const Operand& output(int index = 0) const { return outputs_[index]; }
  absl::Span<const Operand> outputs() const { return outputs_; }

  // For Op::takes_prologue: how to compute the elements of `first`, the call's
  // first tensor. At run time that has its shape, but may have no data.
  Expression Prologue(const Operand& first) const {
    return joined_.prologue.value_or(Expression::Of(first));
  }
  // For Op::takes_epilogue: what makes an element of output() from the
  // operator's own result, whose dtype is Expression::value_dtype().
  Expression Epilogue() const {
    return joined_.epilogue.value_or(Expression::After(output().type.dtype));
  }

  // The path of this target's version of a template, as in "cpu/map.h".
  std::string Template(absl::string_view name) const {
    return absl::StrCat(target().is_gpu() ? "gpu/" : "cpu/", name);
  }

  // What is worth compiling in about a size.
  Fact FactOf(const Dim& size) const;

  KernelSet AddKernels(KernelSpec spec);
  // Uninitialised memory that lasts while the node runs.
  Operand AddScratch(TensorType type);
  // Makes a dim's value available to the launcher.
  SizeId AddSize(Dim size);

  // The node's one output may be the very same elements as `input`.
  void AllowInPlace(const Operand& input);
  void SetMeasure(Measure measure) { needs_.measure = std::move(measure); }

  Needs TakeNeeds() && { return std::move(needs_); }

 private:
  const LoweringOptions& options_;
  std::vector<Operand> outputs_;
  Joined joined_;
  Needs needs_;
  int kernel_count_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_LOWERING_H_
