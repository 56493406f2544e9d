#include "integrations/onnxruntime/provider.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/rules.h"
#include "integrations/onnxruntime/termination.h"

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

bool ClaimsAll(const OrtSessionOptions* options) {
  const std::string text = Option(options, "claim_all", "0");
  if (text != "0" && text != "1") {
    throw Error(SJ_ERROR_VALUE,
                "claim_all is '" + text + "' but must be 0 or 1");
  }
  return text == "1" ||
         Ort::ConstSessionOptions(options).GetConfigEntryOrDefault(
             "session.disable_cpu_ep_fallback", "0") == "1";
}

std::set<std::string> KindsToLeave(const OrtSessionOptions* options,
                                   const SessionLog& log) {
  std::string text = Option(options, "leave", "");
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  std::set<std::string> kinds;
  for (std::string kind; words >> kind;) {
    kinds.insert(kind);
    if (HasRule(kind) || HasRule("com.microsoft." + kind)) continue;
    log.Write(
        ORT_LOGGING_LEVEL_WARNING,
        "is told to leave '" + kind + "', a kind of node that it never takes");
  }
  return kinds;
}

// It tells a subgraph from the others of its model.
std::string PathOf(Ort::ConstGraph graph) {
  const Ort::ConstNode parent = graph.GetParentNode();
  if (!parent) return "";
  const std::vector<std::string> results = NamesOf(graph.GetOutputs());
  return PathOf(parent.GetGraph()) + "/" + std::to_string(parent.GetId()) +
         "/" + graph.GetName() + "/" + (results.empty() ? "" : results.front());
}

}  // namespace

Provider::Provider(const OrtSessionOptions* options, const OrtLogger* logger,
                   const OrtLogger* process_logger)
    : OrtEp{},
      process_logger_(process_logger),
      log_(logger),
      host_(ThreadCountOption(options), log_.logger()),
      division_options_{KindsToLeave(options, log_), ClaimsAll(options)} {
  if (const std::string path = Option(options, "profile_file", "");
      !path.empty()) {
    profile_file_.emplace(path, process_logger_);
  }
  // Options that are used again may still name a file that has been removed.
  if (const std::string path = Option(options, "explain_file", "");
      std::filesystem::exists(path)) {
    explanation_.emplace(path);
  }
  ort_version_supported = ORT_API_VERSION;
  OnRunStart = [](OrtEp*, const OrtRunOptions* run) noexcept {
    return Guarded([&] { SetRunOptions(run); });
  };
  OnRunEnd = [](OrtEp*, const OrtRunOptions*, bool) noexcept {
    return Guarded([] { SetRunOptions(nullptr); });
  };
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
      static_cast<Provider*>(self)->Prepare({graphs, count}, fused, results);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp* self, OrtNodeComputeInfo** executables,
                               size_t count) noexcept {
    if (static_cast<Provider*>(self)->explanation_) return;
    for (OrtNodeComputeInfo* executable : std::span(executables, count)) {
      delete static_cast<Executable*>(executable);
    }
  };
}

void Provider::Claim(Ort::ConstGraph source, OrtEpGraphSupportInfo* claims) {
  const Graph graph(source);
  DivisionOptions settings = division_options_;
  settings.is_subgraph = source.GetParentNode() != nullptr;
  Division division = Divide(graph, settings);
  if (explanation_) explanation_->AddRefusals(PathOf(source), division);
  for (const std::string& warning : division.warnings)
    log_.Write(ORT_LOGGING_LEVEL_WARNING, warning);
  for (const auto& [node, reason] : division.refusals) {
    if (node->has_provider) continue;
    log_.Write(ORT_LOGGING_LEVEL_INFO,
               "leaves " + node->Label() + ": " + reason);
  }
  hints_ = std::move(division.hints);
  for (const Partition& partition : division.partitions) {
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

void Provider::Prepare(std::span<const OrtGraph*> partitions,
                       const OrtNode** fused, OrtNodeComputeInfo** results) {
  if (explanation_) {
    for (const OrtGraph* partition : partitions)
      explanation_->AddPartition(Ort::ConstGraph(partition));
    std::fill_n(results, partitions.size(), &*explanation_);
    return;
  }
  const Executable::Session session = {
      &host_, &log_, profile_file_ ? &*profile_file_ : nullptr};
  std::vector<std::unique_ptr<Executable>> executables(partitions.size());
  for (size_t i = 0; i < partitions.size(); ++i) {
    const Ort::ConstNode node(fused[i]);
    executables[i] = std::make_unique<Executable>(
        session, Ort::ConstGraph(partitions[i]), node,
        hints_.Only(NamesOf(node.GetInputs())));
  }
  for (size_t i = 0; i < partitions.size(); ++i)
    results[i] = executables[i].release();
}

}  // namespace shapejit::ort
