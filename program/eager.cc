#include "program/eager.h"

#include <algorithm>
#include <array>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace sj {
namespace {

constexpr size_t kPlansPerTurnover = 512;

// The bytes of all that a plan depends on.
class Key {
 public:
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void Add(const T& value) {
    Append({reinterpret_cast<const char*>(&value), sizeof(T)});
  }
  void Add(None /*none*/) {}
  void Add(const std::string& text) { Add(absl::string_view(text)); }
  void Add(absl::string_view text) {
    Add(text.size());
    Append(text);
  }

  std::string_view bytes() const {
    return size_ <= short_.size() ? std::string_view(short_.data(), size_)
                                  : long_;
  }

 private:
  void Append(absl::string_view bytes) {
    if (size_ + bytes.size() <= short_.size()) [[likely]] {
      std::ranges::copy(bytes, short_.begin() + size_);
    } else {
      if (long_.empty()) long_.assign(short_.data(), size_);
      long_.append(bytes.data(), bytes.size());
    }
    size_ += bytes.size();
  }

  size_t size_ = 0;
  std::array<char, 256> short_;
  std::string long_;
};

// A tensor that is not valid counts as contiguous. The run will refuse it.
bool IsStrided(TensorView view) {
  return view.strides != nullptr && Normalize(view).ok() && !view.contiguous();
}

Key KeyOf(const Device& device, const EagerCall& call) {
  Key key;
  key.Add(reinterpret_cast<uintptr_t>(&device));
  key.Add(call.op_name);
  key.Add(call.arguments.size());
  for (const auto& [name, value] : call.arguments) {
    key.Add(name);
    key.Add(static_cast<uint8_t>(value.index()));
    std::visit([&key](const auto& held) { key.Add(held); }, value);
  }
  for (const auto& views : {call.run.inputs, call.run.outputs}) {
    for (const TensorView& view : views) {
      key.Add(view.rank);
      if (view.rank == kUnallocated) continue;
      key.Add(std::array{static_cast<char>(view.dtype),
                         static_cast<char>(IsStrided(view))});
    }
  }
  return key;
}

absl::StatusOr<Program> MakeProgram(const EagerCall& call, bool with_sizes) {
  Program program;
  for (const TensorView& view : call.run.inputs) {
    SJ_RETURN_IF_ERROR(Annotate(
        absl::StrCat(call.op_name, ": input ", program.inputs().size()),
        CountElements(view).status()));
    TensorType type = view.Type();
    if (!with_sizes)
      std::ranges::generate(type.shape, [] { return Dim::Symbol(); });
    program.AddInput(std::move(type));
  }
  std::optional<DType> out_dtype;
  if (!call.run.outputs.empty() && call.run.outputs[0].rank != kUnallocated) {
    out_dtype = call.run.outputs[0].dtype;
  }
  SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                      program.AddCall(call.op_name, call.arguments,
                                      program.inputs(), out_dtype));
  for (const ValueId result : results) {
    SJ_RETURN_IF_ERROR(program.AddOutput(result));
  }
  return program;
}

absl::StatusOr<Plan> MakePlan(const EagerCall& call, Device& device, Jit& jit) {
  // First with the real sizes, so that a wrong call is refused in those terms,
  // and before anything is compiled.
  SJ_RETURN_IF_ERROR(MakeProgram(call, /*with_sizes=*/true).status());
  SJ_ASSIGN_OR_RETURN(const Program program,
                      MakeProgram(call, /*with_sizes=*/false));
  PlanOptions options = {.specialize = false};
  for (const auto& views : {call.run.inputs, call.run.outputs}) {
    for (const TensorView& view : views)
      options.strided.push_back(IsStrided(view));
  }
  return Plan::Prepare(program, device, jit, options);
}

}  // namespace

absl::Status Eager::Run(Device& device, const EagerCall& call) {
  const Key key = KeyOf(device, call);
  Plans& plans = plans_.Get();
  PlanPtr plan = plans.Find(key.bytes());
  if (plan != nullptr) {
    hits_.fetch_add(1, std::memory_order_relaxed);
  } else {
    SJ_ASSIGN_OR_RETURN(Plan made, MakePlan(call, device, jit_));
    plan = std::make_shared<const Plan>(std::move(made));
    plans.Insert(key.bytes(), plan);
  }
  RunArguments run = call.run;
  run.eager = true;
  return plan->Run(run);
}

Eager::PlanPtr Eager::Plans::Find(std::string_view key) {
  const std::lock_guard lock(mutex_);
  if (const auto found = recent_.find(key); found != recent_.end()) {
    return found->second;
  }
  const auto found = older_.find(key);
  if (found == older_.end()) return nullptr;
  return recent_.insert(older_.extract(found)).position->second;
}

void Eager::Plans::Insert(std::string_view key, PlanPtr plan) {
  Map dropped;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  if (recent_.size() >= kPlansPerTurnover) {
    dropped = std::exchange(older_, std::exchange(recent_, {}));
  }
  recent_.emplace(key, std::move(plan));
}

}  // namespace sj
