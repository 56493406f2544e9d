#include "integrations/onnxruntime/weights.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/pages.h"

namespace shapejit::ort {
namespace {

constexpr size_t kMinWeightElements = 1024;

// What the nodes do with a value.
struct Roles {
  bool looked_up = false;            // Its rows are.
  bool transpose_looked_up = false;  // Its columns are.
  bool multiplied = false;           // It, or its transpose, is a right factor.
  bool scales = false;               // It has those of blocks of codes.
  bool other = false;
};

Roles RolesOf(const Graph& graph, const std::string& name) {
  Roles roles;
  for (const Node* node : graph.ReadersOf(name)) {
    const std::string& op = node->op;
    if (op == "Gather" && node->Int("axis", 0) == 0 &&
        node->inputs[1] != name) {
      roles.looked_up = true;
    } else if ((op == "MatMul" || op == "Gemm" ||
                op == "com.microsoft.FusedMatMul") &&
               node->inputs[1] == name) {
      roles.multiplied = true;
    } else if ((op == "com.microsoft.MatMulNBits" ||
                op == "com.microsoft.GatherBlockQuantized") &&
               node->inputs.size() > 2 && node->inputs[2] == name) {
      roles.scales = true;
    } else if (op == "Transpose") {
      const Roles turned = RolesOf(graph, node->outputs[0]);
      roles.transpose_looked_up |= turned.looked_up;
      roles.multiplied |= turned.multiplied;
      roles.other |= turned.other;
    } else {
      roles.other = true;
    }
  }
  return roles;
}

std::string_view BytesOf(const Constant& x) {
  return {static_cast<const char*>(x.data), x.bytes()};
}

// Keeps the upper half of each f32, and returns whether that lost nothing.
bool NarrowPiece(const void* from, size_t count, uint16_t* __restrict to) {
  uint32_t all_bits = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto bits = ElementAt<uint32_t>(from, i);
    all_bits |= bits;
    to[i] = static_cast<uint16_t>(bits >> 16);
  }
  return static_cast<uint16_t>(all_bits) == 0;
}

// The same numbers as bf16, if they all are.
std::optional<Constant> AsBf16(const Constant& x) {
  constexpr size_t kPieceElements = size_t{1} << 20;
  std::vector<uint16_t> sample(kMinWeightElements);
  if (!NarrowPiece(x.data, sample.size(), sample.data())) return std::nullopt;
  const std::shared_ptr<void> copy = AllocatePages(x.bytes() / 2);
  for (size_t start = 0; start < x.count(); start += kPieceElements) {
    const size_t count = std::min(kPieceElements, x.count() - start);
    const char* const piece = BytesOf(x).data() + start * sizeof(float);
    if (!NarrowPiece(piece, count, static_cast<uint16_t*>(copy.get()) + start))
      return std::nullopt;
    UnloadFilePages(piece, count * sizeof(float));
  }
  return Constant{kBF16, x.shape, copy.get(), copy};
}

// Calls `visit` with each element of the matrix, as an integer, and its place
// in the transpose. It stops soon after a call returns false, and says if none
// did.
template <typename T, typename Visit>
bool VisitTransposedAs(const Constant& matrix, Visit visit) {
  constexpr int64_t kTile = 32;
  const int64_t rows = matrix.shape[0];
  const int64_t columns = matrix.shape[1];
  const void* const data = matrix.data;
  bool all = true;
  for (int64_t top = 0; all && top < rows; top += kTile) {
    const int64_t bottom = std::min(top + kTile, rows);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = top; row < bottom; ++row) {
        all &= visit(ElementAt<T>(data, row * columns + column),
                     column * rows + row);
      }
    }
  }
  return all;
}

bool CanTranspose(const Constant& x) {
  return x.shape.size() == 2 && (x.dtype.bits == 16 || x.dtype.bits == 32);
}

template <typename Visit>
bool VisitTransposed(const Constant& matrix, Visit visit) {
  return matrix.dtype.bits == 16 ? VisitTransposedAs<uint16_t>(matrix, visit)
                                 : VisitTransposedAs<uint32_t>(matrix, visit);
}

bool IsTransposeOf(const Constant& a, const Constant& b) {
  return CanTranspose(a) &&
         a.shape == std::vector(b.shape.rbegin(), b.shape.rend()) &&
         VisitTransposed(a, [data = b.data]<typename T>(T element, size_t i) {
           return element == ElementAt<T>(data, i);
         });
}

Constant TransposeOf(const Constant& x) {
  const std::shared_ptr<void> copy = AllocatePages(x.bytes());
  VisitTransposed(x, [data = copy.get()]<typename T>(T element, size_t i) {
    static_cast<T*>(data)[i] = element;
    return true;
  });
  return {x.dtype, {x.shape[1], x.shape[0]}, copy.get(), copy};
}

// A transpose has the same first and last elements.
std::string KeyOf(const Constant& x) {
  const size_t size = x.dtype.bits / 8;
  return (NameOf(x.dtype) + " " + std::to_string(x.count()) + " ")
      .append(BytesOf(x).substr(0, size))
      .append(BytesOf(x).substr(x.bytes() - size));
}

}  // namespace

Constant OnNewPages(const Constant& like) {
  const std::shared_ptr<void> pages =
      AllocatePages(std::max<size_t>(like.bytes(), 1));
  return {like.dtype, like.shape, pages.get(), pages};
}

void RestoreFromForm(const Constant& held, bool transposed,
                     const Constant& to) {
  const Constant x = transposed ? TransposeOf(held) : held;
  void* const data = const_cast<void*>(to.data);
  if (x.dtype != kBF16 || to.dtype != kF32) {
    std::memcpy(data, x.data, x.bytes());
    return;
  }
  for (size_t i = 0; i < x.count(); ++i) {
    static_cast<uint32_t*>(data)[i] = uint32_t{ElementAt<uint16_t>(x.data, i)}
                                      << 16;
  }
}

std::optional<Weights::Form> Weights::Choose(const std::string& name,
                                             const Constant& given) {
  if (given.count() < kMinWeightElements) return std::nullopt;
  const Roles roles = RolesOf(*graph_, name);
  if (given.shape.size() < 2 && !roles.scales) return std::nullopt;
  // Other readers would widen all of it in each run.
  const bool may_narrow = given.dtype == kF32 && !roles.other;
  Constant x = may_narrow ? AsBf16(given).value_or(given) : given;
  // The library packs a tied pair only if the embedding is the constant.
  const bool transposed =
      roles.transpose_looked_up && !roles.looked_up && CanTranspose(x);
  if (transposed) {
    x = TransposeOf(x);
    UnloadFilePages(given.data, given.bytes());
  }
  const bool is_table = roles.looked_up || transposed;
  const bool may_be_head = roles.multiplied && !is_table && !roles.other;
  std::string key = KeyOf(x);
  for (auto [it, end] = entries_.equal_range(key); it != end; ++it) {
    const Entry& entry = it->second;
    const bool is_equal = (!transposed || entry.held.shape == x.shape) &&
                          BytesOf(entry.held) == BytesOf(x);
    if (is_equal ||
        (may_be_head && entry.is_table && IsTransposeOf(entry.held, x))) {
      UnloadFilePages(given.data, given.bytes());
      return Form{&entry.held, transposed || !is_equal};
    }
  }
  if (x.data != given.data) copies_.emplace(x.data, std::exchange(x.owner, {}));
  const auto added = entries_.emplace(std::move(key), Entry{x, is_table});
  return Form{&added->second.held, transposed};
}

Constant Weights::Aligned(const Constant& constant) {
  Constant copy = OnNewPages(constant);
  std::memcpy(const_cast<void*>(copy.data), constant.data, constant.bytes());
  UnloadFilePages(constant.data, constant.bytes());
  copies_.emplace(copy.data, std::exchange(copy.owner, {}));
  return copy;
}

void Weights::Release(const Constant& constant) {
  if (copies_.erase(constant.data) == 0) {
    UnloadFilePages(constant.data, constant.bytes());
  }
}

}  // namespace shapejit::ort
