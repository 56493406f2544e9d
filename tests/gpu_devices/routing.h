// A prepared Program of two operators, with its tensors on a device.

#ifndef SHAPEJIT_TESTS_GPU_DEVICES_ROUTING_H_
#define SHAPEJIT_TESTS_GPU_DEVICES_ROUTING_H_

#include <cstdint>

#include "shapejit/shapejit.hpp"

namespace shapejit {

// Adds up the weights of each id, then adds each of those sums to the element
// of `base` that `groups` names.
struct Routing {
  static constexpr int64_t kIds = 4;
  static constexpr int64_t kGroups = 2;

  static Program MakeProgram() {
    Program program;
    const Value ids = program.Input("i64[n]");
    const Value weights = program.Input("f32[n]");
    const Value groups = program.Input("i64[4]");
    const Value base = program.Input("f32[2]");
    const Value sums =
        program.Call("bincount", {ids, weights, {"length", kIds}});
    program.Output(
        program.Call("scatter_reduce", {base, 0, groups, sums, "sum"}));
    return program;
  }

  void Run(const Stream& stream) const {
    plan.RunInto({ids, weights, groups, base}, {totals}, workspace.data(),
                 workspace.bytes(), stream);
  }

  Device device;
  int64_t tokens;
  Plan plan{device, MakeProgram()};
  Tensor ids = device.Allocate(kI64, {tokens});
  Tensor weights = device.Allocate(kF32, {tokens});
  Tensor groups = device.Allocate(kI64, {kIds});
  Tensor base = device.Allocate(kF32, {kGroups});
  Tensor totals = device.Allocate(kF32, {kGroups});
  Tensor workspace = device.Allocate(
      kU8, {static_cast<int64_t>(
               plan.WorkspaceBytes({ids, weights, groups, base}))});
};

}  // namespace shapejit

#endif  // SHAPEJIT_TESTS_GPU_DEVICES_ROUTING_H_
