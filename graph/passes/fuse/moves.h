// Moves elementwise nodes to the other side of views, by the rule that
// view(f(a, b)) is f(view(a), view(b)).

#ifndef SHAPEJIT_GRAPH_PASSES_FUSE_MOVES_H_
#define SHAPEJIT_GRAPH_PASSES_FUSE_MOVES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "graph/program.h"

namespace sj {

// What a call of reshape, transpose, slice or expand does.
struct ViewChange {
  enum class Kind : uint8_t { kReshape, kTranspose, kSlice, kExpand };

  // Nothing for any other node.
  static std::optional<ViewChange> Of(const Program& program, const Node& node);

  // Only of a reshape or a transpose.
  ViewChange Inverse() const;
  // Whether it moves the last dim, so that rows are then read across.
  bool Turns() const {
    return !order.empty() && order.back() != std::ssize(order) - 1;
  }

  Kind kind;
  Shape from;
  Shape to;
  std::vector<int64_t> order;  // Of a transpose, as PermutationOf gives it.
  const Call* call;
};

// The views that take one tensor through some changes.
struct Route {
  std::vector<Call> calls;
  TensorType type;       // At its end.
  bool strided = false;  // The same.
};

// Knows which of a program's values are contiguous, as lowering will find.
class Router {
 public:
  // `program` outlives this. `strided` is as for Fuse.
  Router(const Program& program, const std::vector<bool>& strided);

  void MarkStrided(ValueId value) { strided_[value] = true; }
  // Whether a node that is a ViewChange has to copy all the same.
  bool Copies(const Node& view) const;

  // For a value that broadcasts to what the first change starts from. It ends
  // as one that broadcasts to what the last gives, and repeats no more than it
  // did. Nothing if that takes a copy, or cannot be proved of the sizes.
  std::optional<Route> Find(ValueId value,
                            absl::Span<const ViewChange> changes) const {
    return Find({.type = program_.type(value), .strided = strided_[value]},
                changes);
  }
  std::optional<Route> Find(Route start,
                            absl::Span<const ViewChange> changes) const;

 private:
  bool Follow(const ViewChange& change, Route& route) const;
  bool Append(absl::string_view op_name, std::vector<NamedArgument> attributes,
              Shape shape, Route& route) const;

  const Program& program_;
  std::vector<bool> strided_;
};

// Whether the node is elementwise, and views can pass it. They must not hide
// any element from a check, nor change which bad one is found first.
bool IsMovable(const Program& program, const Node& node);

// What becomes of a node. An elementwise one is computed in another shape, and
// a view passes on its input as it is.
struct Move {
  // Equal for nodes whose inputs go through the same changes.
  const void* changes = nullptr;
  // For each input. Those of values that are moved themselves are not used.
  std::vector<Route> inputs;
  // Gives the result as it was. Without this, only moved nodes read it.
  std::optional<Route> exit;
};
using Moves = std::map<const Node*, Move>;

absl::StatusOr<Program> MakeMoves(const Program& program, const Moves& moves);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_FUSE_MOVES_H_
