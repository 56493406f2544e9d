// Routes tokens to experts, as a mixture-of-experts layer does, with one plan
// for every batch size. Run it twice: the second process finds the kernels on
// disk.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <shapejit/shapejit.hpp>
#include <vector>

namespace {

constexpr int64_t kExperts = 8;
constexpr int64_t kFeatures = 64;

struct Batch {
  std::vector<int64_t> experts;  // The expert that each token goes to.
  std::vector<float> features;   // [tokens, kFeatures]
};

struct Routing {
  std::vector<int64_t> load;  // How many tokens each expert gets.
  std::vector<float> mask;    // [tokens, kExperts]
  std::vector<float> peaks;   // Each expert's largest value of each feature.

  friend bool operator==(const Routing&, const Routing&) = default;
};

shapejit::Program DescribeRouting() {
  shapejit::Program program;
  const auto experts = program.Input("i64[tokens]");
  const auto index = program.Input("i64[tokens,64]");
  const auto features = program.Input("f32[tokens,64]");
  const auto floor = program.Input("f32[8,64]");

  const auto output = [&program](const char* name, shapejit::Value value) {
    program.Output(value);
    std::printf("  %-24s %s\n", name, program.TypeOf(value).c_str());
  };
  std::printf("Inferred from i64[tokens] and f32[tokens,64]:\n");
  output("load (bincount)",
         program.Call("bincount", {experts, {"length", kExperts}}));
  output("mask (one_hot)",
         program.Call("one_hot", {experts, kExperts, {"dtype", "f32"}}));
  output("peaks (scatter_reduce)",
         program.Call("scatter_reduce", {floor, 0, index, features, "amax"}));
  return program;
}

Batch RandomBatch(int64_t tokens) {
  std::mt19937_64 generator(tokens);
  Batch batch = {std::vector<int64_t>(tokens),
                 std::vector<float>(tokens * kFeatures)};
  for (int64_t& expert : batch.experts)
    expert = static_cast<int64_t>(generator() % kExperts);
  for (float& feature : batch.features)
    feature = std::normal_distribution<float>()(generator);
  return batch;
}

Routing EmptyRouting(int64_t tokens, float fill) {
  return {std::vector<int64_t>(kExperts, static_cast<int64_t>(fill)),
          std::vector<float>(tokens * kExperts, fill),
          std::vector<float>(kExperts * kFeatures, fill)};
}

Routing RouteWithLoops(const Batch& batch) {
  Routing routing = EmptyRouting(std::ssize(batch.experts), 0);
  for (int64_t token = 0; token < std::ssize(batch.experts); ++token) {
    const int64_t expert = batch.experts[token];
    ++routing.load[expert];
    routing.mask[token * kExperts + expert] = 1;
    for (int64_t i = 0; i < kFeatures; ++i) {
      float& peak = routing.peaks[expert * kFeatures + i];
      peak = std::max(peak, batch.features[token * kFeatures + i]);
    }
  }
  return routing;
}

double SecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

// Returns whether the plan agrees with plain loops.
bool Route(const shapejit::Plan& plan, int64_t tokens) {
  const Batch batch = RandomBatch(tokens);
  const std::vector<float> floor(kExperts * kFeatures, 0);
  Routing routing = EmptyRouting(tokens, -1);
  const std::vector<shapejit::TensorView> inputs = {
      batch.experts,
      // A stride of 0 repeats each token's expert for all of its features.
      {batch.experts.data(), {tokens, kFeatures}, {1, 0}},
      {batch.features.data(), {tokens, kFeatures}},
      {floor.data(), {kExperts, kFeatures}}};
  const std::vector<shapejit::TensorView> outputs = {
      routing.load,
      {routing.mask.data(), {tokens, kExperts}},
      {routing.peaks.data(), {kExperts, kFeatures}}};
  std::vector<char> workspace(plan.WorkspaceBytes(inputs));

  constexpr int kRuns = 200;
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < kRuns; ++run) {
    plan.RunInto(inputs, outputs, workspace.data(), workspace.size());
  }
  const double seconds = SecondsSince(start) / kRuns;

  const bool correct = routing == RouteWithLoops(batch);
  std::printf("  %6ld %9.2f us  %-7s ", tokens, seconds * 1e6,
              correct ? "correct" : "WRONG");
  for (const int64_t count : routing.load) std::printf(" %ld", count);
  std::printf("\n");
  return correct;
}

bool Demonstrate() {
  const shapejit::Program program = DescribeRouting();

  const auto start = std::chrono::steady_clock::now();
  const shapejit::Runtime runtime;
  const shapejit::Plan plan(shapejit::Device(runtime, "cpu"), program,
                            {.strided = 1});
  const sj_stats prepared = runtime.stats();
  std::printf("Ready in %.1f ms: %ld kernels compiled, %ld loaded from disk.\n",
              SecondsSince(start) * 1e3, prepared.compiles, prepared.disk_hits);

  std::printf("  tokens    per run   result   tokens for each expert\n");
  bool correct = true;
  for (const int64_t tokens : {0, 1, 37, 512, 4099}) {
    correct = Route(plan, tokens) && correct;
  }
  std::printf("Compiles caused by new sizes: %ld\n",
              runtime.stats().compiles - prepared.compiles);
  return correct;
}

}  // namespace

int main() {
  try {
    return Demonstrate() ? 0 : 1;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
