#include "plan/weights.h"

#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <utility>
#include <variant>

#include "base/digest.h"
#include "graph/filters.h"
#include "graph/quantized.h"
#include "ops/engines/product/weight_format.h"
#include "plan/weight_arena.h"

namespace sj {
namespace {

absl::string_view AsText(const std::byte* data, size_t bytes) {
  return {reinterpret_cast<const char*>(data), bytes};
}

// To hash all of a weight takes as long as to pack it. Those that have one hash
// are compared in full anyway, so a sample of a large one will do.
uint64_t SampledHash(absl::string_view content) {
  constexpr size_t kSamples = 256;
  constexpr size_t kSampleBytes = 256;
  if (content.size() <= kSamples * kSampleBytes) return QuickHash(content);
  const size_t pitch = (content.size() - kSampleBytes) / (kSamples - 1);
  std::array<uint64_t, kSamples> hashes;
  for (size_t i = 0; i < kSamples; ++i) {
    hashes[i] = QuickHash(content.substr(i * pitch, kSampleBytes));
  }
  return QuickHash(
      {reinterpret_cast<const char*>(hashes.data()), sizeof(hashes)});
}

// A contiguous tensor of known sizes.
struct SizedTensor {
  SizedTensor(const TensorType& type, const void* data)
      : view{.data = static_cast<std::byte*>(const_cast<void*>(data)),
             .sizes = sizes.data(),
             .count = type.Count().offset(),
             .rank = type.rank(),
             .dtype = type.dtype} {
    for (int d = 0; d < type.rank(); ++d) sizes[d] = type.shape[d].offset();
  }
  SizedTensor(const SizedTensor&) = delete;
  SizedTensor& operator=(const SizedTensor&) = delete;

  DimArray sizes = {};
  TensorView view;
};

class WeightHolder {
 public:
  WeightHolder(const Program& program, absl::Span<const int> constants,
               const WeightSources& sources, Stream& stream, WeightStore& store)
      : program_(program),
        constants_(constants),
        sources_(sources),
        stream_(stream),
        store_(store),
        arena_(stream.device(), BytesOfEach(constants)) {
    if (sources.donor == nullptr) {
      for (const int constant : constants) CountNeed(constant);
      return;
    }
    for (const HeldWeight& held : *sources.donor) {
      for (size_t part = 0; part < held.constants.size(); ++part) {
        donated_.emplace(held.constants[part], std::pair(&held, part));
      }
    }
  }

  absl::StatusOr<std::vector<HeldWeight>> Run() && {
    for (int i = 0; i < std::ssize(program_.constants()); ++i) {
      const auto* given = std::get_if<Constant::Given>(&OriginOf(i));
      if (given != nullptr && given->owner == i && !needs_.contains(i))
        Release(i);
    }
    std::vector<HeldWeight> weights;
    for (size_t i = 0; i < constants_.size(); ++i) {
      SJ_ASSIGN_OR_RETURN(HeldWeight held, Hold(i));
      weights.push_back(std::move(held));
    }
    return weights;
  }

 private:
  const std::variant<Constant::Given, Constant::Derived>& OriginOf(
      int constant) const {
    return program_.constants()[constant].origin;
  }
  const TensorType& TypeOf(int constant) const {
    return program_.type(program_.constants()[constant].value);
  }
  size_t BytesOfConstant(int constant) const {
    return TypeOf(constant).Bytes().offset();
  }
  std::vector<size_t> BytesOfEach(absl::Span<const int> constants) const {
    std::vector<size_t> sizes;
    for (const int constant : constants)
      sizes.push_back(BytesOfConstant(constant));
    return sizes;
  }
  Device& device() const { return stream_.device(); }
  bool OnHost() const {
    return device().info().location.type == Location::kHost;
  }

  // Constants that share their data share their count.
  int CounterOf(int constant) const {
    const auto* given = std::get_if<Constant::Given>(&OriginOf(constant));
    return given != nullptr ? given->owner : constant;
  }

  void CountNeed(int constant) {
    ++needs_[CounterOf(constant)];
    const auto* derived = std::get_if<Constant::Derived>(&OriginOf(constant));
    if (derived == nullptr) return;
    std::vector<int>& siblings = results_of_run_[derived->sources.get()];
    siblings.push_back(constant);
    if (siblings.size() > 1) return;
    for (const int source : *derived->sources) CountNeed(source);
  }

  void Release(int constant) {
    if (sources_.release) sources_.release(constant);
  }

  // Ends one need of what Fetch gave.
  void Done(int constant) {
    if (sources_.donor == nullptr && --needs_[CounterOf(constant)] > 0) return;
    if (fetched_.erase(constant) == 0 && sources_.donor == nullptr) {
      Release(CounterOf(constant));
    }
  }

  // The constant's elements, in host memory.
  absl::StatusOr<const std::byte*> Fetch(int constant) {
    const auto* given = std::get_if<Constant::Given>(&OriginOf(constant));
    if (fetched_.contains(constant)) return fetched_.at(constant).get();
    if (const auto found = donated_.find(constant); found != donated_.end()) {
      const auto [held, part] = found->second;
      SJ_RETURN_IF_ERROR(
          ReadWeight(*held, part, TypeOf(constant), MakeRoom(constant)));
    } else if (given == nullptr) {
      SJ_RETURN_IF_ERROR(Compute(constant));
    } else if (sources_.donor != nullptr) {
      return Error(kInternalError, "the other plan lacks constant ", constant);
    } else if (given->data == nullptr && BytesOfConstant(constant) > 0) {
      return Error(kValueError, "constant ", given->owner, " has no data");
    } else {
      return given->data;
    }
    return fetched_.at(constant).get();
  }

  std::byte* MakeRoom(int constant) {
    return (fetched_[constant] = std::make_unique_for_overwrite<std::byte[]>(
                BytesOfConstant(constant)))
        .get();
  }

  // Fetches the constant, and the others that the same run of its recipe gives.
  absl::Status Compute(int constant) {
    const auto& derived = std::get<Constant::Derived>(OriginOf(constant));
    std::vector<int>& results = results_of_run_[derived.sources.get()];
    if (results.empty()) results = {constant};
    const auto output_of = [&](int result) {
      return std::get<Constant::Derived>(OriginOf(result)).output;
    };
    std::vector<Buffer> outputs(derived.recipe->outputs().size());
    const auto allocate = [&](int index,
                              const TensorView& view) -> absl::StatusOr<void*> {
      const auto result = std::ranges::find(results, index, output_of);
      if (OnHost() && result != results.end()) return MakeRoom(*result);
      SJ_ASSIGN_OR_RETURN(outputs[index], device().Allocate(view.Bytes()));
      return outputs[index].data();
    };
    SJ_RETURN_IF_ERROR(RunRecipe(derived, allocate));
    for (const int result : results) {
      Buffer& output = outputs[output_of(result)];
      if (output.data() == nullptr) continue;
      SJ_RETURN_IF_ERROR(
          Transfer(MakeRoom(result), output.data(), output.size()));
      output = {};
    }
    return absl::OkStatus();
  }

  absl::Status Transfer(void* to, const void* from, size_t bytes) {
    if (bytes > 0) SJ_RETURN_IF_ERROR(stream_.Copy(to, from, bytes));
    return WaitFor(stream_);
  }

  absl::Status RunRecipe(const Constant::Derived& derived,
                         AllocateOutput allocate) {
    std::deque<SizedTensor> tensors;
    std::vector<Buffer> uploads;
    std::vector<TensorView> inputs;
    for (const int source : *derived.sources) {
      SJ_ASSIGN_OR_RETURN(const std::byte* data, Fetch(source));
      if (!OnHost()) {
        SJ_ASSIGN_OR_RETURN(uploads.emplace_back(),
                            device().Allocate(BytesOfConstant(source)));
        SJ_RETURN_IF_ERROR(
            Transfer(uploads.back().data(), data, uploads.back().size()));
        data = uploads.back().data();
      }
      inputs.push_back(tensors.emplace_back(TypeOf(source), data).view);
    }
    const std::vector<TensorView> outputs(derived.recipe->outputs().size(),
                                          {.rank = kUnallocated});
    absl::Status status = sources_.recipes.at(derived.recipe.get())
                              .Run({.inputs = inputs,
                                    .outputs = outputs,
                                    .allocate_output = allocate,
                                    .stream = &stream_,
                                    .eager = true});
    status.Update(WaitFor(stream_));
    for (const int source : *derived.sources) Done(source);
    return status;
  }

  absl::StatusOr<HeldWeight> Hold(size_t index) {
    const int constant = constants_[index];
    const auto* derived = std::get_if<Constant::Derived>(&OriginOf(constant));
    HeldWeight held = {.constants = {constant}};
    if (derived != nullptr) {
      held.format = derived->format;
      held.transposed = derived->transposed;
      held.panels = PanelsMadeBy(*derived->recipe);
      held.filters = FiltersMadeBy(*derived->recipe);
      if (held.is_packed()) held.constants = *derived->sources;
    }
    for (auto [each, end] = donated_.equal_range(held.constants.front());
         each != end; ++each) {
      const HeldWeight& other = *each->second.first;
      if (other.constants == held.constants && other.format == held.format &&
          other.panels == held.panels && other.filters == held.filters &&
          other.weight->device == &device()) {
        return other;
      }
    }
    // A recipe that packs writes straight to where its result will stay.
    if (held.is_packed() && OnHost()) {
      SJ_ASSIGN_OR_RETURN(const Weight room, arena_.Offer(index));
      SJ_RETURN_IF_ERROR(RunRecipe(
          *derived, [&](int, const TensorView&) -> absl::StatusOr<void*> {
            return room.data;
          }));
      SJ_ASSIGN_OR_RETURN(held.weight, Share(index, room.data));
    } else {
      SJ_ASSIGN_OR_RETURN(const std::byte* data, Fetch(constant));
      SJ_ASSIGN_OR_RETURN(held.weight, Share(index, data));
      Done(constant);
    }
    return held;
  }

  // The weight that has this content, which is in host memory.
  absl::StatusOr<std::shared_ptr<const Weight>> Share(size_t index,
                                                      const std::byte* data) {
    const absl::string_view content =
        AsText(data, BytesOfConstant(constants_[index]));
    const uint64_t hash = SampledHash(content);
    SJ_ASSIGN_OR_RETURN(std::shared_ptr<const Weight> weight,
                        store_.Find(content, hash, device()));
    if (weight != nullptr) return weight;
    SJ_ASSIGN_OR_RETURN(const Weight room, arena_.Offer(index));
    if (room.data != data)
      SJ_RETURN_IF_ERROR(Transfer(room.data, data, room.bytes));
    arena_.Keep(room);
    weight = std::make_shared<const Weight>(room);
    store_.Add(weight, hash);
    return weight;
  }

  const Program& program_;
  const absl::Span<const int> constants_;
  const WeightSources& sources_;
  Stream& stream_;
  WeightStore& store_;
  WeightArena arena_;
  // For a constant, each weight that holds it, and as which part.
  std::multimap<int, std::pair<const HeldWeight*, size_t>> donated_;
  std::map<int, int> needs_;  // How often each constant is still to be fetched.
  // By the list of sources, which stands for one run of a recipe.
  std::map<const std::vector<int>*, std::vector<int>> results_of_run_;
  std::map<int, std::unique_ptr<std::byte[]>> fetched_;
};

}  // namespace

absl::StatusOr<std::vector<HeldWeight>> HoldWeights(
    const Program& program, absl::Span<const int> constants,
    const WeightSources& sources, Device& device, WeightStore& store) {
  if (program.constants().empty()) return std::vector<HeldWeight>();
  // The waits are on a stream of its own, or they would take others' faults.
  SJ_ASSIGN_OR_RETURN(const auto stream, device.CreateStream());
  return WeightHolder(program, constants, sources, *stream, store).Run();
}

absl::Status ReadWeight(const HeldWeight& held, size_t part,
                        const TensorType& type, std::byte* to) {
  std::string room;
  SJ_ASSIGN_OR_RETURN(const absl::string_view bytes,
                      ReadOnHost(*held.weight, room));
  if (held.panels) {
    held.panels->Unpack(reinterpret_cast<const std::byte*>(bytes.data()),
                        static_cast<QuantizedPanels::Part>(part), to);
    return absl::OkStatus();
  }
  if (held.filters) {
    held.filters->Unpack(reinterpret_cast<const std::byte*>(bytes.data()), to);
    return absl::OkStatus();
  }
  if (held.format == nullptr) {
    bytes.copy(reinterpret_cast<char*>(to), bytes.size());
    return absl::OkStatus();
  }
  SizedTensor matrix(type, to);
  const std::array<int64_t, 2> turned = {1, matrix.sizes[1]};
  if (held.transposed) {
    std::swap(matrix.sizes[0], matrix.sizes[1]);
    matrix.view.strides = turned.data();
  }
  held.format->unpack(reinterpret_cast<const std::byte*>(bytes.data()),
                      matrix.view);
  return absl::OkStatus();
}

}  // namespace sj
