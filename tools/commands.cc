#include "tools/commands.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "runtime/devices.h"
#include "tools/literal.h"
#include "tools/npy.h"

namespace sj {
namespace {

// A tensor on the host, and the memory that a device knows it by.
class Staged {
 public:
  static absl::StatusOr<Staged> Create(HostArray array, Device& device) {
    Staged staged(std::move(array));
    if (device.info().target.backend != Backend::kCpu) {
      SJ_ASSIGN_OR_RETURN(staged.buffer_,
                          device.Allocate(staged.array_.bytes().size()));
    }
    return staged;
  }

  const HostArray& array() const { return array_; }
  void* device_data() const {
    return IsShared() ? static_cast<void*>(array_.bytes().data())
                      : buffer_.data();
  }

  absl::Status Upload(Stream& stream) const {
    if (IsShared()) return absl::OkStatus();
    return stream.Copy(buffer_.data(), array_.bytes().data(), buffer_.size());
  }
  absl::Status Download(Stream& stream) const {
    if (IsShared()) return absl::OkStatus();
    return stream.Copy(array_.bytes().data(), buffer_.data(), buffer_.size());
  }

 private:
  explicit Staged(HostArray array) : array_(std::move(array)) {}
  bool IsShared() const { return buffer_.data() == nullptr; }

  HostArray array_;
  Buffer buffer_;
};

absl::StatusOr<std::vector<Staged>> LoadInputs(const Op& op,
                                               const ParsedWords& words,
                                               Device& device) {
  std::vector<Staged> inputs;
  for (const auto& [name, word] : words.tensors) {
    auto array = IsLiteral(word) ? ParseLiteral(word) : ReadNpy(word);
    SJ_RETURN_IF_ERROR(
        Annotate(absl::StrCat(op.name, ": ", name), array.status()));
    SJ_ASSIGN_OR_RETURN(Staged input,
                        Staged::Create(*std::move(array), device));
    SJ_RETURN_IF_ERROR(input.Upload(device.default_stream()));
    inputs.push_back(std::move(input));
  }
  return inputs;
}

}  // namespace

absl::StatusOr<std::string> RunOperator(
    Runtime& runtime, const std::string& device_name, const Op& op,
    const ParsedWords& words, const std::vector<std::string>& output_paths) {
  SJ_ASSIGN_OR_RETURN(Device* const device, runtime.GetDevice(device_name));
  SJ_ASSIGN_OR_RETURN(const std::vector<Staged> inputs,
                      LoadInputs(op, words, *device));
  std::vector<TensorView> views;
  views.reserve(inputs.size());
  for (const Staged& input : inputs) {
    views.push_back(input.array().ViewAt(input.device_data()));
  }

  std::map<int, Staged> outputs;
  const auto allocate = [&](int index,
                            const TensorView& view) -> absl::StatusOr<void*> {
    SJ_ASSIGN_OR_RETURN(HostArray array,
                        HostArray::Allocate(view.dtype, {view.shape().begin(),
                                                         view.shape().end()}));
    SJ_ASSIGN_OR_RETURN(Staged output,
                        Staged::Create(std::move(array), *device));
    return outputs.emplace(index, std::move(output))
        .first->second.device_data();
  };
  const std::vector<TensorView> wanted(op.result_count, {.rank = kUnallocated});
  SJ_RETURN_IF_ERROR(runtime.eager().Run(
      *device, {op.name, words.arguments, {views, wanted, allocate}}));
  for (const auto& [index, output] : outputs) {
    SJ_RETURN_IF_ERROR(output.Download(device->default_stream()));
  }
  SJ_RETURN_IF_ERROR(WaitFor(device->default_stream()));

  std::string text;
  for (const auto& [index, output] : outputs) {
    if (output_paths.empty()) {
      absl::StrAppend(&text, FormatLiteral(output.array()), "\n");
    } else {
      SJ_RETURN_IF_ERROR(WriteNpy(output_paths[index], output.array()));
    }
  }
  return text;
}

absl::StatusOr<std::string> InferOperator(const Op& op,
                                          const ParsedWords& words) {
  Program program;
  for (const auto& [name, word] : words.tensors) {
    SJ_RETURN_IF_ERROR(Annotate(absl::StrCat(op.name, ": ", name),
                                program.AddInput(word).status()));
  }
  SJ_RETURN_IF_ERROR(
      program.AddCall(op.name, words.arguments, program.inputs()).status());
  const Inferred& inferred = program.nodes().back().inferred();
  std::string text;
  for (const TensorType& type : inferred.outputs) {
    absl::StrAppend(&text, type.ToString(), "\n");
  }
  if (inferred.measured) {
    absl::StrAppend(&text, "data-dependent: one size, of at least ",
                    inferred.measured->range().min, "\n");
  }
  for (const Guard& guard : inferred.guards) {
    if (!guard.IsOverflowCheck())
      absl::StrAppend(&text, "guard: ", guard.ToString(), "\n");
  }
  return text;
}

std::string ListDevices(Runtime& runtime) {
  std::string text;
  for (const std::string& name : DeviceNames()) {
    const absl::StatusOr<Device*> device = runtime.GetDevice(name);
    absl::StrAppendFormat(
        &text, "%-17s %s\n", name,
        device.ok() ? (*device)->info().description
                    : absl::StrCat("unusable: ",
                                   absl::StripPrefix(device.status().message(),
                                                     name + ": ")));
  }
  return text;
}

}  // namespace sj
