// What the plug-in reads from one of ONNX Runtime's graphs.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_GRAPH_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "onnxruntime_cxx_api.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

// Throws Unsupported if shapejit has no such dtype.
DType DTypeFromOnnx(int64_t element_type);
// As in "f32".
std::string NameOf(DType dtype);
inline bool IsFloat(DType dtype) {
  return dtype.code == SJ_FLOAT || dtype.code == SJ_BFLOAT;
}

// A file's weights may be unaligned.
template <typename T>
T ElementAt(const void* data, size_t index) {
  T element;
  std::memcpy(static_cast<void*>(&element),
              static_cast<const char*>(data) + index * sizeof(T), sizeof(T));
  return element;
}

// A tensor whose elements are known before any run.
struct Constant {
  size_t count() const;
  size_t bytes() const { return (count() * dtype.bits + 7) / 8; }
  bool IsAligned() const {
    return reinterpret_cast<uintptr_t>(data) % ((dtype.bits + 7) / 8) == 0;
  }
  // For integer and bool dtypes.
  int64_t Integer(size_t index) const;
  // For every dtype.
  double Number(size_t index) const;

  DType dtype;  // It may have 4 bits, as no value of a program does.
  std::vector<int64_t> shape;
  const void* data;
  std::shared_ptr<const void> owner;  // Null if the graph owns the data.
};

using Attribute =
    std::variant<int64_t, double, std::string, std::vector<int64_t>, Constant>;

struct Node {
  // The attribute of that name, if the node has it.
  template <typename T>
  std::optional<T> Find(const std::string& attribute) const {
    const auto found = attributes.find(attribute);
    if (found == attributes.end()) return std::nullopt;
    return std::get<T>(found->second);
  }
  int64_t Int(const std::string& attribute, int64_t fallback) const {
    return Find<int64_t>(attribute).value_or(fallback);
  }
  double Float(const std::string& attribute, double fallback) const {
    return Find<double>(attribute).value_or(fallback);
  }
  std::string Text(const std::string& attribute, const char* fallback) const {
    return Find<std::string>(attribute).value_or(fallback);
  }

  // As in "Add 'sum'".
  std::string Label() const { return op + " '" + name + "'"; }

  std::string name;
  std::string op;  // As in "Add" or "com.microsoft.Gelu".
  int version;     // The opset in which this form of the operator appeared.
  // The names of values, with "" for one that is left out. The inputs end with
  // what the node's subgraphs read.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
  bool has_provider = false;
  const OrtNode* source =
      nullptr;  // It lasts while ONNX Runtime lends the graph.
};

// What a graph says of a value's shape. A run may bring something else.
struct DeclaredShape {
  std::vector<int64_t> sizes;      // Negative where not fixed.
  std::vector<std::string> names;  // One for each dim; often "".
};

// A copy of a graph, but that its constants' data is borrowed until SetConstant
// gives each another.
class Graph {
 public:
  explicit Graph(Ort::ConstGraph graph);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Each node follows those whose outputs it reads.
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<std::string>& outputs() const { return outputs_; }
  // A node is listed once, however many of its inputs the value is.
  std::span<const Node* const> ReadersOf(const std::string& name) const;
  // Null unless one node reads the value, and it is not an output.
  const Node* SoleReaderOf(const std::string& name) const;

  // Null unless it is a constant of a dtype that rules can read.
  const Constant* FindConstant(const std::string& name) const;
  // With nothing, the value is no longer a constant.
  void SetConstant(const std::string& name, std::optional<Constant> constant);
  // Those that FindConstant finds.
  std::vector<std::string> ConstantNames() const;

  // Throws Unsupported for a type that shapejit does not have.
  DType DTypeOf(const std::string& name) const;
  bool IsF16(const std::string& name) const;
  // Null if not even the rank is declared.
  const DeclaredShape* ShapeOf(const std::string& name) const;

 private:
  struct Declared {
    int64_t element_type =
        ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;  // Unless it is a tensor.
    std::optional<DeclaredShape> shape;
    std::optional<Constant> constant;
  };

  static Declared Read(Ort::ConstValueInfo info);
  std::vector<std::string> Register(
      const std::vector<Ort::ConstValueInfo>& values);
  void RegisterResults(Ort::ConstNode source, Node& node);

  std::vector<std::string> outputs_;
  std::vector<Node> nodes_;
  std::unordered_map<std::string, Declared> values_;
  std::unordered_map<std::string, std::vector<const Node*>> readers_;
};

// The names of values, with "" for one that is left out.
std::vector<std::string> NamesOf(
    const std::vector<Ort::ConstValueInfo>& values);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_GRAPH_H_
