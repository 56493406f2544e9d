// The dtypes that an operator's page lists are those that it runs with.

#include <algorithm>
#include <string>

#include "tests/support/matchers.h"
#include "tools/commands.h"
#include "tools/literal.h"

namespace sj {
namespace {

// Zeros, which are valid for every parameter.
std::string Retyped(const std::string& literal, DType dtype) {
  const HostArray zeros =
      Must(HostArray::Allocate(dtype, Must(ParseLiteral(literal)).shape()));
  std::ranges::fill(zeros.bytes(), 0);
  return FormatLiteral(zeros);
}

DTypeSet ListedFor(const Op& op, const ParsedWords::Tensor& tensor) {
  return std::ranges::find(op.params, tensor.param, &Param::name)->dtypes;
}

TEST(Reference, ListsExactlyTheDTypesThatRun) {
  Runtime runtime(Must(Settings::Resolve({})));
  for (const Op& op : AllOps()) {
    const ParsedWords example = Must(ParseWords(op, op.example.arguments));
    for (size_t i = 0; i < example.tensors.size(); ++i) {
      const DTypeSet listed = ListedFor(op, example.tensors[i]);
      for (const DType dtype : kDTypes) {
        // Tensors for which the same dtypes are listed may have to agree. An
        // elementwise operator may list bool only because it promotes.
        const bool alone = op.element && dtype == DType::kBool;
        ParsedWords words = example;
        for (ParsedWords::Tensor& tensor : words.tensors) {
          if (alone ? &tensor == &words.tensors[i]
                    : ListedFor(op, tensor).ToString() == listed.ToString())
            tensor.text = Retyped(tensor.text, dtype);
        }
        const absl::Status status =
            RunOperator(runtime, "cpu", op, words, {}).status();
        EXPECT_EQ(status.code(),
                  listed.Contains(dtype) ? absl::StatusCode::kOk : kTypeError)
            << op.name << " with " << NameOf(dtype) << " "
            << example.tensors[i].param << ": " << status;
      }
    }
  }
}

}  // namespace
}  // namespace sj
