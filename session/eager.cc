#include "session/eager.h"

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
  // Only a program has these.
  void Add(const Dim& /*size*/) {}
  template <typename T>
  void Add(const std::vector<T>& list) {
    Add(list.size());
    for (const T& item : list) Add(item);
  }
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
  // Inlined, so that copies of a constant size become single stores.
  [[gnu::always_inline]] void Append(absl::string_view bytes) {
    if (size_ + bytes.size() <= short_.size()) [[likely]] {
      std::copy_n(bytes.data(), bytes.size(), short_.data() + size_);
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

bool IsCompiledIn(const Op& op, int64_t last_dim) {
  return last_dim > 0 && last_dim <= op.max_compiled_last_dim;
}

Key KeyOf(const Device& device, const Op& op, const EagerCall& call) {
  Key key;
  key.Add(reinterpret_cast<uintptr_t>(&device));
  key.Add(reinterpret_cast<uintptr_t>(&op));
  if (op.max_compiled_last_dim > 0 && !call.run.inputs.empty()) {
    const TensorView& first = call.run.inputs.front();
    const bool has_dim = first.rank > 0 && CountElements(first).ok();
    const int64_t last_dim = has_dim ? first.shape().back() : 0;
    key.Add(IsCompiledIn(op, last_dim) ? last_dim : 0);
  }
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

absl::StatusOr<Program> MakeProgram(const Op& op, const EagerCall& call,
                                    bool with_sizes) {
  Program program;
  for (const TensorView& view : call.run.inputs) {
    SJ_RETURN_IF_ERROR(Annotate(
        absl::StrCat(call.op_name, ": input ", program.inputs().size()),
        CountElements(view).status()));
    program.AddInput(with_sizes
                         ? view.Type()
                         : EagerType(op, program.inputs().size(), view.Type()));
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

}  // namespace

TensorType EagerType(const Op& op, size_t input, TensorType type) {
  const bool keeps_last =
      input == 0 && type.rank() > 0 &&
      IsCompiledIn(op, type.shape.back().constant().value_or(0));
  std::generate(type.shape.begin(), type.shape.end() - (keeps_last ? 1 : 0),
                [] { return Dim::Symbol(); });
  return type;
}

absl::Status Eager::Run(Device& device, const EagerCall& call) {
  SJ_ASSIGN_OR_RETURN(const Op* op, FindOp(call.op_name));
  if (call.run.outputs.size() != op->result_count) {
    return Error(kValueError, op->name, ": the number of outputs is ",
                 call.run.outputs.size(), " but must be ", op->result_count);
  }
  const Key key = KeyOf(device, *op, call);
  Plans& plans = plans_.Get();
  PlanPtr plan = plans.Find(key.bytes());
  const bool capturing =
      call.run.stream != nullptr && call.run.stream->IsCapturing();
  if (plan != nullptr) {
    hits_.fetch_add(1, std::memory_order_relaxed);
    // The graph may launch its kernels at any later time.
    if (capturing) plans.Pin(plan);
  } else if (capturing) {
    return Error(kValueError, op->name,
                 ": the first call of its kind loads kernels, and so cannot be "
                 "captured in a graph; make it once beforehand");
  } else {
    SJ_ASSIGN_OR_RETURN(Plan made, MakePlan(*op, call, device));
    plan = std::make_shared<const Plan>(std::move(made));
    plans.Insert(key.bytes(), plan);
  }
  RunArguments run = call.run;
  run.eager = true;
  return plan->Run(run);
}

[[gnu::noinline]] absl::StatusOr<Plan> Eager::MakePlan(const Op& op,
                                                       const EagerCall& call,
                                                       Device& device) {
  // First with the real sizes, so that a wrong call is refused in those terms,
  // and before anything is compiled.
  SJ_RETURN_IF_ERROR(MakeProgram(op, call, /*with_sizes=*/true).status());
  SJ_ASSIGN_OR_RETURN(const Program program,
                      MakeProgram(op, call, /*with_sizes=*/false));
  PlanOptions options = {.specialize = false,
                         .deterministic = deterministic_,
                         .passes = kDirectPasses};
  for (const auto& views : {call.run.inputs, call.run.outputs}) {
    for (const TensorView& view : views) {
      // What is yet to be allocated may follow the layout of the inputs.
      options.strided.push_back(
          view.rank == kUnallocated
              ? op.result_layout != nullptr &&
                    std::ranges::any_of(call.run.inputs, IsStrided)
              : IsStrided(view));
    }
  }
  absl::StatusOr<Plan> plan = Plan::Prepare(program, device, jit_, options);
  const Coverage coverage = {
      .eager = true, .strided = std::ranges::count(options.strided, true) > 0};
  SJ_RETURN_IF_ERROR(recorder_.Note(program, coverage, plan.status()));
  return plan;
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

void Eager::Plans::Pin(PlanPtr plan) {
  const std::lock_guard lock(mutex_);
  pinned_.insert(std::move(plan));
}

}  // namespace sj
