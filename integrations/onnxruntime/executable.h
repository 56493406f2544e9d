// A partition that is ready to run.
//
// Its first plan is for what the model declares. A run that fits no plan gets
// another, with less knowledge, or at worst for its own sizes alone.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXECUTABLE_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXECUTABLE_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/hints.h"
#include "integrations/onnxruntime/host.h"
#include "integrations/onnxruntime/keepsakes.h"
#include "integrations/onnxruntime/profile_file.h"
#include "integrations/onnxruntime/session_log.h"
#include "integrations/onnxruntime/variant.h"
#include "onnxruntime_cxx_api.h"

namespace shapejit::ort {

class Executable : public OrtNodeComputeInfo {
 public:
  // The most plans that it keeps.
  static constexpr size_t kMaxVariants = 8;

  // What a session's partitions share. All of it outlives them.
  struct Session {
    Host* host;
    SessionLog* log;
    ProfileFile* profile_file;  // Null if there is none.
  };

  // Compiles every kernel. `fused` is the node that stands for `source`, and
  // `hints` are those with which its nodes were claimed.
  Executable(Session session, Ort::ConstGraph source, Ort::ConstNode fused,
             Hints hints);

 private:
  using Variants = std::vector<std::shared_ptr<const Variant>>;

  // May be called by many threads at once.
  void Run(OrtKernelContext* context);
  std::shared_ptr<const Variants> variants() const;
  // Gives a plan that the run fits, or throws what is wrong with the run.
  std::shared_ptr<const Variant> PrepareFor(OrtKernelContext* context);
  // Nothing if the symbols leave too much open.
  std::shared_ptr<const Variant> TryToPrepare(Hints& hints,
                                              const Observations& run);
  void TranslateAll(Builder& builder) const;
  std::shared_ptr<const Variant> Compile(Builder& builder);
  void Keep(std::shared_ptr<const Variant> variant);

  const Session session_;
  const std::string title_;
  const std::vector<std::string> passed_;
  const std::vector<std::string> outputs_;

  std::mutex preparing_;  // It guards the next three.
  Graph graph_;
  Hints hints_;  // They only ever grow looser.
  std::optional<Keepsakes> keepsakes_;

  mutable std::mutex swapping_;
  std::shared_ptr<const Variants> variants_ =
      std::make_shared<const Variants>();  // Oldest first.
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXECUTABLE_H_
