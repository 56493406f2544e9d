#include "jit/bundles.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "jit/embedded_templates.h"

namespace sj {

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

Bundles::Bundles(absl::Span<const std::filesystem::path> paths,
                 const Logger& logger) {
  for (const std::filesystem::path& path : paths) {
    const std::string name = "bundle " + path.string();
    const absl::Status status = Add(path, name);
    if (status.ok()) continue;
    problems_.push_back(absl::StrCat(name, " is not used: ", status.message()));
    logger.Write(LogLevel::kWarning, problems_.back());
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
  usable_.push_back(
      {std::move(name), std::move(bundle), *std::move(index), targets_.size()});
  targets_.insert(targets_.end(), targets.begin(), targets.end());
  owners_.resize(targets_.size(), &usable_.back());
  return absl::OkStatus();
}

Bundles::Selection Bundles::Select(const Target& device) const {
  Selection selection = {RankTargets(targets_, device), problems_};
  for (const Usable& usable : usable_) {
    const size_t count = usable.bundle.targets().size();
    std::vector<std::string> refusals;
    for (size_t i = 0; i < count; ++i) {
      const absl::Status runs =
          CheckRunsOn(targets_[usable.first_target + i], device);
      if (!runs.ok()) refusals.emplace_back(runs.message());
    }
    selection.reasons.push_back(
        refusals.size() < count
            ? "not in " + usable.name
            : absl::StrCat(usable.name, " has no target for this device (",
                           absl::StrJoin(refusals, "; "), ")"));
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
      return Found{*std::move(binary),
                   absl::StrCat(owner.name, ", as built for ",
                                targets_[target].ToString())};
    }
    damage.Update(Annotate(owner.name, binary.status()));
  }
  SJ_RETURN_IF_ERROR(damage);
  return std::nullopt;
}

}  // namespace sj
