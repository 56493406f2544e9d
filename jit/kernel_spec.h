#ifndef SHAPEJIT_JIT_KERNEL_SPEC_H_
#define SHAPEJIT_JIT_KERNEL_SPEC_H_

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/dtype.h"

namespace sj {

// What is known of one launch argument. By default, nothing.
struct Fact {
  int64_t min = -std::numeric_limits<int64_t>::max();
  int64_t max = std::numeric_limits<int64_t>::max();
  int64_t divisor = 1;

  static Fact Exactly(int64_t value) { return {value, value}; }

  friend bool operator==(const Fact&, const Fact&) = default;
};

// What templates call the type of a dtype's elements.
absl::string_view KernelTypeName(DType dtype);

// One binary: the templates to include, the kernels to instantiate, and the
// members of the Config struct that they are instantiated with.
//
// Names are always literals of this library. No text of a user's goes in here,
// but that which was handed over as a kernel's source.
class KernelSpec {
 public:
  // `header` is relative to templates/.
  KernelSpec(std::string header, std::vector<std::string> kernels)
      : headers_{std::move(header)}, kernels_(std::move(kernels)) {}

  // Each header and each definition is kept once.
  KernelSpec& Include(std::string header);
  // `code` goes in namespace sj::kernel, before the Config.
  KernelSpec& Define(std::string code);

  KernelSpec& SetType(absl::string_view name, DType dtype);
  KernelSpec& SetTypes(absl::string_view name, absl::Span<const DType> dtypes);
  // `type` is a class of the included templates.
  KernelSpec& SetClass(absl::string_view name, absl::string_view type);
  KernelSpec& SetInt(absl::string_view name, int64_t value);
  KernelSpec& SetBool(absl::string_view name, bool value);
  // Any other member. Logs show the summary, unless it is empty.
  KernelSpec& SetMember(absl::string_view name, const std::string& declaration,
                        absl::string_view summary);

  // Facts only make a kernel faster: it computes the same without them.
  KernelSpec& SetFact(absl::string_view name, Fact fact);
  KernelSpec& SetFacts(absl::string_view name, absl::Span<const Fact> facts);

  // The same kernels, knowing no facts. They serve every size.
  KernelSpec General() const;
  bool IsGeneral() const;

  absl::Span<const std::string> headers() const { return headers_; }
  // What the binary exports, in the order of the kernels.
  std::vector<std::string> Symbols() const;

  // The only source text that is generated.
  std::string Stub() const;
  // For logs, as in "cpu/map.h Inputs=f32,f32 Width=1024".
  std::string ToString() const;

 private:
  struct Member {
    std::string name;
    std::string declaration;
    std::string summary;  // Empty for what knows nothing.
    // For facts, the declaration that knows nothing; otherwise `declaration`.
    std::string general_declaration;
  };

  std::vector<std::string> headers_;
  std::vector<std::string> definitions_;
  std::vector<std::string> kernels_;
  std::vector<Member> members_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_KERNEL_SPEC_H_
