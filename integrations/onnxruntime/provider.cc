#include "integrations/onnxruntime/provider.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <vector>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/partition.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

std::string Option(const OrtSessionOptions* options, const std::string& name,
                   const std::string& fallback) {
  return Ort::ConstSessionOptions(options).GetConfigEntryOrDefault(
      ("ep.shapejit." + name).c_str(), fallback);
}

// ONNX Runtime does not tell a plug-in how many intra-op threads there are.
int ThreadCountOption(const OrtSessionOptions* options) {
  const std::string text = Option(options, "num_threads", "0");
  const char* const end = text.data() + text.size();
  int count = -1;
  if (std::from_chars(text.data(), end, count).ptr != end || count < 0) {
    throw Error(SJ_ERROR_VALUE,
                "num_threads is '" + text + "' but must be 0 or more");
  }
  return count;
}

}  // namespace

Provider::Provider(const OrtSessionOptions* options, const OrtLogger* logger,
                   const OrtLogger* process_logger)
    : OrtEp{}, logger_(logger), host_(ThreadCountOption(options), logger_) {
  if (const std::string path = Option(options, "profile_file", "");
      !path.empty()) {
    profile_file_.emplace(path, Ort::Logger(process_logger));
  }
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph,
                     OrtEpGraphSupportInfo* claims) noexcept {
    return Guarded([&] {
      static_cast<Provider*>(self)->Claim(Ort::ConstGraph(graph), claims);
    });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused,
               size_t count, OrtNodeComputeInfo** results, OrtNode**) noexcept {
    return Guarded([&] {
      std::vector<std::unique_ptr<Executable>> executables(count);
      for (size_t i = 0; i < count; ++i) {
        executables[i] = static_cast<Provider*>(self)->Prepare(
            Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]));
      }
      for (size_t i = 0; i < count; ++i) results[i] = executables[i].release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** executables,
                               size_t count) noexcept {
    for (OrtNodeComputeInfo* executable : std::span(executables, count)) {
      delete static_cast<Executable*>(executable);
    }
  };
}

void Provider::Claim(Ort::ConstGraph source, OrtEpGraphSupportInfo* claims) {
  // The shapes that a loop's body declares often hold only in its first turn.
  if (const Ort::ConstNode parent = source.GetParentNode()) {
    Log(ORT_LOGGING_LEVEL_INFO, "leaves a subgraph of " +
                                    parent.GetOperatorType() + " '" +
                                    parent.GetName() + "'");
    return;
  }
  const std::vector<std::string> inputs = NamesOf(source.GetInputs());
  model_inputs_ = {inputs.begin(), inputs.end()};
  const Graph graph(source, model_inputs_);
  const auto refuse = [&](const Node& node, const std::string& reason) {
    Log(ORT_LOGGING_LEVEL_INFO,
        "leaves " + node.op + " '" + node.source.GetName() + "': " + reason);
  };
  const auto warn = [&](const std::string& text) {
    Log(ORT_LOGGING_LEVEL_WARNING, text);
  };
  for (const Partition& partition : FindPartitions(graph, refuse, warn)) {
    std::vector<const OrtNode*> nodes;
    nodes.reserve(partition.size());
    for (const Node* node : partition) nodes.push_back(node->source);
    const OrtNodeFusionOptions options = {
        .ort_version_supported = ORT_API_VERSION,
        .drop_constant_initializers = TablesToBorrow(graph, partition).empty()};
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(
        claims, nodes.data(), nodes.size(), &options));
  }
}

std::unique_ptr<Executable> Provider::Prepare(Ort::ConstGraph source,
                                              Ort::ConstNode fused) {
  const Graph graph(source, model_inputs_);
  Partition partition;
  for (const Node& node : graph.nodes()) partition.push_back(&node);
  const std::vector<std::string> outputs = NamesOf(fused.GetOutputs());

  const std::vector<std::string> passed = NamesOf(fused.GetInputs());
  std::set<std::string> borrowed = TablesToBorrow(graph, partition);
  // The system may have given another answer when the nodes were claimed.
  std::erase_if(borrowed, [&](const std::string& name) {
    return std::ranges::count(passed, name) == 0;
  });
  Builder builder(graph, std::move(borrowed));
  for (const Node& node : graph.nodes()) Translate(node, builder);
  for (const std::string& name : outputs) builder.Output(name);
  auto executable = std::make_unique<Executable>(host_, builder, passed,
                                                 profile_file_.has_value());
  const std::string title =
      std::to_string(partition.size()) + " nodes as " + fused.GetName();
  if (profile_file_)
    profile_file_->Add("shapejit ran " + title, executable->profile());
  Log(ORT_LOGGING_LEVEL_INFO, "runs " + title);
  if (logger_.GetLoggingSeverityLevel() <= ORT_LOGGING_LEVEL_VERBOSE) {
    Log(ORT_LOGGING_LEVEL_VERBOSE,
        "plans " + fused.GetName() + ":\n" + executable->Describe());
  }
  return executable;
}

void Provider::Log(OrtLoggingLevel level, const std::string& message) const {
  ORT_CXX_LOG_NOEXCEPT(logger_, level, ("shapejit " + message).c_str());
}

}  // namespace shapejit::ort
