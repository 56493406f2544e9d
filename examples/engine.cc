// A small engine that hosts shapejit, as docs/embedding.md describes. It lends
// its memory, threads and log, and serves a model with a weight, a view and a
// kernel of its own.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <shapejit/shapejit.hpp>
#include <thread>
#include <vector>

namespace {

constexpr int kThreads = 2;
constexpr std::align_val_t kAlignment{SJ_ALIGNMENT};

void* Allocate(void* /*context*/, sj_location /*where*/, size_t bytes) {
  return operator new(bytes, kAlignment, std::nothrow);
}

void Deallocate(void* /*context*/, sj_location /*where*/, void* data) {
  operator delete(data, kAlignment);
}

// A real engine would keep its threads.
void ParallelFor(void* /*context*/, int64_t count, void (*task)(void*, int64_t),
                 void* argument) {
  std::atomic<int64_t> next = 0;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t i = next++; i < count; i = next++) task(argument, i);
    });
  }
}

void Log(void* /*context*/, int32_t /*level*/, const char* line) {
  (void)std::fprintf(stderr, "shapejit: %s\n", line);
}

shapejit::Runtime MakeRuntime() {
  sj_runtime_options options = {};
  options.allocate = Allocate;
  options.deallocate = Deallocate;
  options.parallel_for = ParallelFor;
  options.num_threads = kThreads;
  options.log = Log;
  return shapejit::Runtime(options);
}

// Splits each token's 8 features into 2 heads, scales them, and clips them.
shapejit::Plan Prepare(const shapejit::Device& device) {
  const std::vector<float> scales = {1, 2, 3, 4};
  shapejit::Program program;
  const auto x = program.Input("f32[tokens,8]");
  const auto heads = program.Call("reshape", {x, "tokens,2,4"});
  const auto scale = program.Constant(scales);
  const auto tensors = shapejit::Arg::List({heads, scale});
  program.Output(program.Call("elementwise", {tensors, "min(a * b, T(6))"}));
  return {device, program};
}

std::vector<float> Serve(const shapejit::Device& device,
                         const shapejit::Plan& plan, int64_t tokens) {
  const std::vector<float> features(tokens * 8, 2);
  std::vector<float> result(tokens * 8);
  const shapejit::TensorView input(features.data(), {tokens, 8});
  const shapejit::TensorView output(result.data(), {tokens, 2, 4});

  const shapejit::Stream stream = device.CreateStream();
  std::vector<std::byte> workspace(plan.WorkspaceBytes({input}));
  plan.RunInto({input}, {output}, workspace.data(), workspace.size(), stream);
  device.Synchronize(stream);
  return result;
}

}  // namespace

int main() try {
  const shapejit::Runtime runtime = MakeRuntime();
  const shapejit::Device device(runtime, "cpu");
  const shapejit::Plan plan = Prepare(device);
  std::printf("%s", plan.Describe().c_str());
  for (const int tokens : {1, 100'000}) {
    const std::vector<float> result = Serve(device, plan, tokens);
    const float* const head = &result[result.size() - 4];
    std::printf("tokens=%d ends with %g %g %g %g\n", tokens, head[0], head[1],
                head[2], head[3]);
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
