#include "jit/bundles.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "jit/embedded_templates.h"

namespace sj {
namespace {

constexpr absl::string_view kBundleRemedy =
    "; copy it again, or build it with `shapejit precompile`";

}  // namespace

Digest ThisRelease() {
  std::vector<absl::string_view> fields = {SJ_VERSION, kKernelAbi};
  for (const Template& header : EmbeddedTemplates()) {
    fields.insert(fields.end(), {header.path, header.digest});
  }
  return Digest::Of(fields);
}

absl::StatusOr<std::vector<Target>> TargetsOf(const Bundle& bundle) {
  std::vector<Target> targets;
  for (const std::string& text : bundle.targets()) {
    SJ_ASSIGN_OR_RETURN(targets.emplace_back(), ParseFullTarget(text));
  }
  return targets;
}

Bundles::Bundles(absl::Span<const std::filesystem::path> paths, Logger logger)
    : logger_(std::move(logger)) {
  for (const std::filesystem::path& path : paths) {
    const std::string name = "bundle " + path.string();
    const absl::Status status = Add(path, name);
    if (status.ok()) continue;
    problems_.push_back(absl::StrCat(name, " is not used: ", status.message()));
    const bool has_remedy = absl::StrContains(status.message(), "precompile");
    logger_.Write(LogLevel::kWarning, problems_.back(),
                  has_remedy ? "" : kBundleRemedy);
  }
}

absl::Status Bundles::Add(const std::filesystem::path& path, std::string name) {
  SJ_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(path));
  SJ_ASSIGN_OR_RETURN(std::optional<Bundle::Index> index,
                      bundle.ReadIndex(ThisRelease()));
  if (!index) {
    return Error(kFileError,
                 "it is from another version of shapejit; "
                 "`shapejit precompile OLD -o NEW` rebuilds it");
  }
  SJ_ASSIGN_OR_RETURN(const std::vector<Target> targets, TargetsOf(bundle));
  usable_.emplace_back(new Usable{std::move(name), std::move(bundle),
                                  *std::move(index), targets_.size()});
  targets_.insert(targets_.end(), targets.begin(), targets.end());
  owners_.resize(targets_.size(), usable_.back().get());
  return absl::OkStatus();
}

Bundles::Selection Bundles::Select(const Target& device) const {
  Selection selection = {RankTargets(targets_, device), problems_};
  for (const auto& usable : usable_) {
    const size_t count = usable->bundle.targets().size();
    std::vector<std::string> refusals;
    for (size_t i = 0; i < count; ++i) {
      const absl::Status runs =
          CheckRunsOn(targets_[usable->first_target + i], device);
      if (!runs.ok()) refusals.emplace_back(runs.message());
    }
    selection.reasons.push_back(
        refusals.size() < count
            ? "not in " + usable->name
            : absl::StrCat(usable->name, " has no target for this device (",
                           absl::StrJoin(refusals, "; "), ")"));
  }
  // No bundle can be built for the simulator.
  if (selection.targets.empty() && !usable_.empty() &&
      device.backend != Backend::kSim) {
    logger_.Write(
        LogLevel::kWarning,
        absl::StrJoin(
            absl::MakeSpan(selection.reasons).subspan(problems_.size()), "; "),
        "; rebuild it here with `shapejit precompile OLD --target ",
        device.is_gpu() || device.features.empty() ? device.ToString() : "cpu",
        " -o NEW`");
  }
  return selection;
}

absl::StatusOr<std::optional<Bundles::Found>> Bundles::Find(
    const Selection& selection, const Digest& key) const {
  absl::Status damage;
  for (const size_t target : selection.targets) {
    const Usable& owner = *owners_[target];
    const auto row = owner.index.find({target - owner.first_target, key});
    if (row == owner.index.end()) continue;
    absl::StatusOr<std::string> binary = owner.bundle.ReadBinary(row->second);
    if (binary.ok()) {
      return Found{
          {*std::move(binary), absl::StrCat(owner.name, ", as built for ",
                                            targets_[target].ToString())},
          target};
    }
    const absl::Status reason = Annotate(owner.name, binary.status());
    PassOver(target, reason);
    damage.Update(reason);
  }
  SJ_RETURN_IF_ERROR(damage);
  return std::nullopt;
}

void Bundles::PassOver(size_t target, const absl::Status& reason) const {
  if (owners_[target]->warned.exchange(true)) return;
  logger_.Write(LogLevel::kWarning,
                "a kernel is passed over: ", reason.message(), kBundleRemedy);
}

std::vector<absl::StatusOr<StoredKernel>> BundleStore::GetAll(
    absl::Span<const Digest> keys) const {
  std::vector<absl::StatusOr<StoredKernel>> answers;
  answers.reserve(keys.size());
  for (const Digest& key : keys) answers.emplace_back(Get(key));
  return answers;
}

void BundleStore::PassOver(const Digest& key,
                           const absl::Status& reason) const {
  if (const auto found = Get(key); found.ok()) {
    bundles_.PassOver(found->target, reason);
  }
}

absl::StatusOr<Bundles::Found> BundleStore::Get(const Digest& key) const {
  SJ_ASSIGN_OR_RETURN(auto found, bundles_.Find(selection_, key));
  if (found) return *std::move(found);
  return Error(kCacheMissError, absl::StrJoin(selection_.reasons, "; "));
}

}  // namespace sj
