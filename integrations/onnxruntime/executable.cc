#include "integrations/onnxruntime/executable.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/partition.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

using enum Builder::Purpose;

Observed Observe(Ort::ConstValue value) {
  const sj_tensor tensor = TensorOf(value);
  const Constant x = {
      tensor.dtype, {tensor.shape, tensor.shape + tensor.ndim}, tensor.data};
  Observed seen = {x.shape};
  if (!IsFloat(x.dtype) && x.count() <= kMaxKnownElements) {
    seen.elements.emplace();
    for (size_t i = 0; i < x.count(); ++i)
      seen.elements->push_back(x.Integer(i));
  }
  return seen;
}

// Whether it says that nodes cannot be translated for some sizes.
bool IsAboutSizes(const Error& error) {
  return error.code() == SJ_ERROR_VALUE || error.code() == SJ_ERROR_SHAPE ||
         error.code() == SJ_ERROR_INDEX;
}

}  // namespace

Executable::Executable(Session session, Ort::ConstGraph source,
                       Ort::ConstNode fused, Hints hints)
    : OrtNodeComputeInfo{},
      session_(session),
      title_(std::to_string(source.GetNodes().size()) + " nodes as " +
             fused.GetName()),
      passed_(NamesOf(fused.GetInputs())),
      outputs_(NamesOf(fused.GetOutputs())),
      graph_(source),
      hints_(std::move(hints)) {
  const std::set<std::string> passed(passed_.begin(), passed_.end());
  Partition nodes;
  for (const Node& node : graph_.nodes()) nodes.push_back(&node);
  for (const std::string& table : TablesToBorrow(graph_, nodes)) {
    // The system may have given another answer when the nodes were claimed.
    if (passed.contains(table)) graph_.SetConstant(table, std::nullopt);
  }
  Builder builder(graph_, hints_, kPlan);
  std::optional<Plan> plan;
  try {
    TranslateAll(builder);
    Keep(Compile(builder));
    plan = variants_->front()->plan();
  } catch (const Error& error) {
    // Hints may contradict each other. The first run then shows what is so.
    if (!IsAboutSizes(error)) throw;
    session_.log->Write(ORT_LOGGING_LEVEL_INFO,
                        "waits for a run of " + title_ + ": " + error.what());
  }
  keepsakes_.emplace(graph_, builder, std::move(plan), passed);

  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*,
                   void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return Guarded([&] { static_cast<Executable*>(self)->Run(context); });
  };
}

void Executable::Run(OrtKernelContext* context) {
  const std::shared_ptr<const Variants> known = variants();
  for (const auto& variant : *known) {
    if (variant->TryToRun(context)) return;
  }
  if (!PrepareFor(context)->TryToRun(context)) {
    throw Error(SJ_ERROR_SHAPE,
                "the sizes of this run are too large for " + title_);
  }
}

std::shared_ptr<const Executable::Variants> Executable::variants() const {
  const std::scoped_lock lock(swapping_);
  return variants_;
}

std::shared_ptr<const Variant> Executable::PrepareFor(
    OrtKernelContext* context) {
  const std::scoped_lock lock(preparing_);
  // Another thread may have prepared one meanwhile.
  for (const std::shared_ptr<const Variants> known = variants();
       const auto& variant : *known) {
    if (variant->Fits(context)) return variant;
  }
  const Ort::KernelContext node(context);
  std::map<std::string, const void*> data;
  for (size_t i = 0; i < passed_.size(); ++i)
    data[passed_[i]] = node.GetInput(i).GetTensorRawData();
  const Keepsakes::Loan constants(keepsakes_.value(), graph_, data);
  Observations run;
  for (size_t i = 0; i < passed_.size(); ++i) {
    if (graph_.FindConstant(passed_[i]) == nullptr)
      run[passed_[i]] = Observe(node.GetInput(i));
  }

  // With its own sizes, a run that is wrong is refused in those terms, and at
  // little cost.
  Hints exact = hints_.Exact(run);
  Builder check(graph_, exact, kCheck, &run);
  TranslateAll(check);

  const std::string contradiction = hints_.Contradiction(run);
  session_.log->WarnOnce("prepares " + title_ + " again, since " +
                         (contradiction.empty()
                              ? "a run has sizes of another kind"
                              : contradiction));
  constants.Fill();
  hints_ = hints_.Loosened(run);
  std::shared_ptr<const Variant> variant = TryToPrepare(hints_, run);
  if (variant == nullptr || !variant->Fits(context)) {
    Builder builder(graph_, exact, kPlan, &run);
    TranslateAll(builder);
    variant = Compile(builder);
  }
  Keep(variant);
  return variant;
}

std::shared_ptr<const Variant> Executable::TryToPrepare(
    Hints& hints, const Observations& run) {
  try {
    Builder builder(graph_, hints, kPlan, &run);
    TranslateAll(builder);
    return Compile(builder);
  } catch (const Error& error) {
    if (!IsAboutSizes(error)) throw;
    session_.log->Write(
        ORT_LOGGING_LEVEL_INFO,
        "prepares " + title_ + " for one run's sizes alone: " + error.what());
    return nullptr;
  }
}

// Its errors are all of the library's kind, and name the node.
void Executable::TranslateAll(Builder& builder) const {
  for (const Node& node : graph_.nodes()) {
    try {
      Translate(node, builder);
    } catch (const Error& error) {
      throw Error(error.code(), node.Label() + ": " + error.what());
    } catch (const Unsupported& reason) {
      throw Error(SJ_ERROR_VALUE, node.Label() + ": " + reason.what());
    }
  }
  for (const std::string& name : outputs_) builder.Output(name);
}

std::shared_ptr<const Variant> Executable::Compile(Builder& builder) {
  auto variant = std::make_shared<const Variant>(
      *session_.host, builder, passed_, session_.profile_file != nullptr);
  if (session_.profile_file != nullptr) {
    session_.profile_file->Add("shapejit ran " + title_, variant->profile());
  }
  session_.log->Write(ORT_LOGGING_LEVEL_INFO, "runs " + title_);
  if (session_.log->Takes(ORT_LOGGING_LEVEL_VERBOSE)) {
    session_.log->Write(ORT_LOGGING_LEVEL_VERBOSE,
                        "plans " + title_ + ":\n" + variant->plan().Describe());
  }
  return variant;
}

void Executable::Keep(std::shared_ptr<const Variant> variant) {
  Variants all = *variants();
  // The first is for what the model declares, and so is the likeliest to be
  // needed.
  if (all.size() == kMaxVariants) all.erase(all.begin() + 1);
  all.push_back(std::move(variant));
  auto kept = std::make_shared<const Variants>(std::move(all));
  const std::scoped_lock lock(swapping_);
  variants_.swap(kept);
}

}  // namespace shapejit::ort
