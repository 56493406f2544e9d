#ifndef SHAPEJIT_SESSION_EAGER_H_
#define SHAPEJIT_SESSION_EAGER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/per_process.h"
#include "base/status.h"
#include "jit/jit.h"
#include "ops/core/argument.h"
#include "plan/plan.h"
#include "session/recorder.h"

namespace sj {

struct EagerCall {
  absl::string_view op_name;
  // Each TensorArgument is an index into the run's inputs.
  absl::Span<const NamedArgument> arguments;
  RunArguments run;
};

// The type that an eager plan has for the operator's tensor of this number.
TensorType EagerType(const Op& op, size_t input, TensorType type);

// Runs single operators by looking up a plan. Its plans know dtypes, ranks and
// attributes, but only the few sizes that an operator names as worth it.
// Thread-safe.
class Eager {
 public:
  Eager(Jit& jit, Recorder& recorder, bool deterministic)
      : jit_(jit), recorder_(recorder), deterministic_(deterministic) {}

  absl::Status Run(Device& device, const EagerCall& call);

  // How many calls found their plan.
  int64_t hits() const { return hits_; }

 private:
  using PlanPtr = std::shared_ptr<const Plan>;

  // Keeps the plans used since the last two turnovers, which bounds memory at
  // less cost to each call than a list in order of use.
  class Plans {
   public:
    PlanPtr Find(std::string_view key);
    void Insert(std::string_view key, PlanPtr plan);
    // Keeps the plan, and so its kernels, for good.
    void Pin(PlanPtr plan);

   private:
    struct Hash : std::hash<std::string_view> {
      using is_transparent = void;  // NOLINT(readability-identifier-naming)
    };
    using Map = std::unordered_map<std::string, PlanPtr, Hash, std::equal_to<>>;

    std::mutex mutex_;
    Map recent_;
    Map older_;
    std::set<PlanPtr> pinned_;
  };

  absl::StatusOr<Plan> MakePlan(const Op& op, const EagerCall& call,
                                Device& device);

  Jit& jit_;
  Recorder& recorder_;
  bool deterministic_;
  PerProcess<Plans> plans_;
  std::atomic<int64_t> hits_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_SESSION_EAGER_H_
