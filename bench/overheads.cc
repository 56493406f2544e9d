#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "bench/benchmarks.h"

namespace bench {
namespace {

using shapejit::Device;
using shapejit::Plan;
using shapejit::Program;
using shapejit::Runtime;

class EmptyFolder {
 public:
  EmptyFolder() {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::runtime_error("cannot create " + path_);
  }
  EmptyFolder(const EmptyFolder&) = delete;
  EmptyFolder& operator=(const EmptyFolder&) = delete;
  ~EmptyFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const char* path() const { return path_.c_str(); }

 private:
  std::string path_ =
      std::filesystem::temp_directory_path() / "shapejit-XXXXXX";
};

Program Fmod(const std::string& type) {
  Program program;
  program.Output(
      program.Call("fmod", {program.Input(type), program.Input(type)}));
  return program;
}

// Each sample is one program, with types that make its kernels differ from
// those of the other sample.
Program Sample(const std::string& op, bool other) {
  const std::string real = other ? "f64[n]" : "f32[n]";
  if (op == "fmod") return Fmod(real);
  Program program;
  const shapejit::Value ids = program.Input(other ? "i32[n]" : "i64[n]");
  std::vector<shapejit::Arg> args = {ids};
  if (op == "one_hot") args.emplace_back("num_classes", 8);
  if (op == "scatter_reduce") {
    args = {program.Input(real), 0, ids, program.Input(real), "sum"};
  }
  program.Output(program.Call(op, args));
  return program;
}

// The time for each binary in preparing a plan, after another plan has started
// the worker and the linker.
void TimePrepare(benchmark::State& state, const std::string& device_name,
                 const std::string& op, bool from_disk) {
  const EmptyFolder folder;
  const auto prepare = [&] {
    const Runtime runtime({.cache_dir = from_disk ? folder.path() : "",
                           .compile = SJ_COMPILE_AUTO});
    const Device device(runtime, device_name);
    const Plan first(device, Sample(op, /*other=*/true));
    const Program program = Sample(op, /*other=*/false);
    const sj_stats before = runtime.stats();
    const auto start = std::chrono::steady_clock::now();
    const Plan second(device, program);
    const std::chrono::duration<double> time =
        std::chrono::steady_clock::now() - start;
    const sj_stats after = runtime.stats();
    return time.count() /
           static_cast<double>(after.compiles - before.compiles +
                               after.disk_hits - before.disk_hits);
  };
  if (from_disk) prepare();
  while (state.KeepRunning()) state.SetIterationTime(prepare());
}

// fmod on `count` elements, through a plan for `type` or, with none, eagerly.
void TimeLaunch(benchmark::State& state, const std::string& device_name,
                const std::string& type, int64_t count) {
  const Device device(Runtime(), device_name);
  const auto filled = [&](float value) {
    const std::vector<float> elements(count, value);
    const shapejit::Tensor tensor = device.Allocate(shapejit::kF32, {count});
    device.Copy(tensor.data(), elements.data(), tensor.bytes());
    device.Synchronize();
    return tensor;
  };
  const std::array tensors = {filled(7), filled(4), filled(0)};
  const std::array c_tensors = {tensors[0].c_tensor(), tensors[1].c_tensor(),
                                tensors[2].c_tensor()};
  const std::array args = {
      sj_arg{nullptr, SJ_ARG_TENSOR, {.tensor = &c_tensors[0]}},
      sj_arg{nullptr, SJ_ARG_TENSOR, {.tensor = &c_tensors[1]}}};
  const auto time = [&](auto launch) {
    const auto checked = [&] {
      if (const sj_error* error = launch())
        throw std::runtime_error(sj_error_get_message(error));
    };
    checked();
    TimeOnDevice(state, device, checked);
  };
  if (type.empty()) {
    time([&] {
      return sj_call(device.get(), "fmod", args.data(), 2, &c_tensors[2], 1,
                     nullptr);
    });
  } else {
    const Plan plan(device, Fmod(type));
    time([&] {
      return sj_plan_run(plan.get(), c_tensors.data(), 2, &c_tensors[2], 1,
                         nullptr);
    });
  }
  if (device.Read<float>(tensors[2]) != std::vector<float>(count, 3)) {
    throw std::runtime_error("the result is wrong");
  }
}

}  // namespace

void RegisterOverheads(const std::string& device_name) {
  for (const std::string op :
       {"bincount", "fmod", "one_hot", "scatter_reduce"}) {
    for (const bool from_disk : {false, true}) {
      Register((from_disk ? "load/" : "compile/") + op,
               [=](benchmark::State& state) {
                 TimePrepare(state, device_name, op, from_disk);
               })
          ->UseManualTime()
          ->Iterations(from_disk ? 50 : 5);
    }
  }
  for (const int64_t count : {1, 4096}) {
    const std::string size = std::to_string(count);
    for (const auto& [name, type] :
         {std::pair<std::string, std::string>("static", "f32[" + size + "]"),
          {"symbolic", "f32[n]"},
          {"eager", ""}}) {
      Register(std::string("launch/").append(size).append("/").append(name),
               [=, type = type](benchmark::State& state) {
                 TimeLaunch(state, device_name, type, count);
               })
          ->UseRealTime();
    }
  }
}

}  // namespace bench
