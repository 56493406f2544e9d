#include "integrations/onnxruntime/graph.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

struct DTypeRow {
  ONNXTensorElementDataType onnx;
  DType dtype;
  const char* name;
};

constexpr std::array<DTypeRow, 10> kDTypes = {{
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, kBool, "bool"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, kU8, "u8"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, kI8, "i8"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, kI16, "i16"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, kI32, "i32"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, kI64, "i64"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, kF16, "f16"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, kBF16, "bf16"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, kF32, "f32"},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, kF64, "f64"},
}};

// Nothing if no rule could read it.
std::optional<Constant> ConstantOf(Ort::ConstValue value) {
  if (!value || !value.IsTensor()) return std::nullopt;
  const auto info = value.GetTensorTypeAndShapeInfo();
  const ONNXTensorElementDataType type = info.GetElementType();
  const auto with = [&](DType dtype) {
    return Constant{dtype, info.GetShape(), value.GetTensorRawData()};
  };
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4) return with({SJ_INT, 4, 1});
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4) return with({SJ_UINT, 4, 1});
  const auto* const row = std::ranges::find(kDTypes, type, &DTypeRow::onnx);
  if (row == kDTypes.end()) return std::nullopt;
  return with(row->dtype);
}

template <typename T>
T ReadScalar(Ort::ConstOpAttr attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

// An attribute that no rule could use is held as the text "unreadable".
Attribute ReadAttribute(Ort::ConstOpAttr attribute) {
  const OrtOpAttrType type = attribute.GetType();
  if (type == ORT_OP_ATTR_INT) return ReadScalar<int64_t>(attribute);
  if (type == ORT_OP_ATTR_FLOAT) return double{ReadScalar<float>(attribute)};
  if (type == ORT_OP_ATTR_STRING) return ReadScalar<std::string>(attribute);
  if (type == ORT_OP_ATTR_INTS) {
    std::vector<int64_t> values;
    Ort::ThrowOnError(attribute.GetValueArray(values));
    return values;
  }
  const auto tensor = std::make_shared<Ort::Value>();
  if (type == ORT_OP_ATTR_TENSOR &&
      attribute.GetTensorAttributeAsOrtValue(*tensor).IsOK()) {
    if (std::optional<Constant> constant = ConstantOf(tensor->GetConst())) {
      constant->owner = tensor;
      return *constant;
    }
  }
  return "unreadable";
}

}  // namespace

DType DTypeFromOnnx(int64_t element_type) {
  for (const DTypeRow& row : kDTypes) {
    if (row.onnx == element_type) return row.dtype;
  }
  throw Unsupported("shapejit has no dtype for ONNX's element type " +
                    std::to_string(element_type));
}

std::string NameOf(DType dtype) {
  for (const DTypeRow& row : kDTypes) {
    if (row.dtype == dtype) return row.name;
  }
  throw Unsupported("unknown dtype");
}

size_t Constant::count() const {
  return std::accumulate(shape.begin(), shape.end(), size_t{1},
                         std::multiplies<>());
}

int64_t Constant::Integer(size_t index) const {
  if (dtype == kI64) return ElementAt<int64_t>(data, index);
  if (dtype == kI32) return ElementAt<int32_t>(data, index);
  if (dtype == kI16) return ElementAt<int16_t>(data, index);
  if (dtype == kI8) return ElementAt<int8_t>(data, index);
  return ElementAt<uint8_t>(data, index);
}

double Constant::Number(size_t index) const {
  if (dtype == kF64) return ElementAt<double>(data, index);
  if (dtype == kF32) return ElementAt<float>(data, index);
  if (dtype == kF16) return ElementAt<Ort::Float16_t>(data, index).ToFloat();
  if (dtype == kBF16) return ElementAt<Ort::BFloat16_t>(data, index).ToFloat();
  return static_cast<double>(Integer(index));
}

Graph::Graph(Ort::ConstGraph graph) : outputs_(NamesOf(graph.GetOutputs())) {
  for (const Ort::ConstNode& source : graph.GetNodes()) {
    const std::string domain = source.GetDomain();
    Node& node = nodes_.emplace_back(Node{
        .name = source.GetName(),
        .op = (domain.empty() ? "" : domain + ".") + source.GetOperatorType(),
        .version = source.GetSinceVersion(),
        .inputs = Register(source.GetInputs()),
        .has_provider = !source.GetEpName().empty(),
        .source = source});
    for (const std::string& name : Register(source.GetImplicitInputs())) {
      node.inputs.push_back(name);
    }
    RegisterResults(source, node);
    for (const Ort::ConstOpAttr& attribute : source.GetAttributes()) {
      node.attributes[attribute.GetName()] = ReadAttribute(attribute);
    }
  }
  for (const Node& node : nodes_) {
    for (const std::string& name : node.inputs) {
      std::vector<const Node*>& readers = readers_[name];
      if (readers.empty() || readers.back() != &node) readers.push_back(&node);
    }
  }
}

std::span<const Node* const> Graph::ReadersOf(const std::string& name) const {
  const auto found = readers_.find(name);
  if (name.empty() || found == readers_.end()) return {};
  return found->second;
}

const Node* Graph::SoleReaderOf(const std::string& name) const {
  const std::span<const Node* const> readers = ReadersOf(name);
  return readers.size() == 1 && std::ranges::count(outputs_, name) == 0
             ? readers.front()
             : nullptr;
}

Graph::Declared Graph::Read(Ort::ConstValueInfo info) {
  Declared declared;
  const OrtTypeInfo* type = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(info, &type)).IsOK() ||
      type == nullptr ||
      Ort::ConstTypeInfo(type).GetONNXType() != ONNX_TYPE_TENSOR) {
    return declared;
  }
  const auto tensor = Ort::ConstTypeInfo(type).GetTensorTypeAndShapeInfo();
  declared.element_type = tensor.GetElementType();
  if (tensor.HasShape()) {
    declared.shape = {.sizes = tensor.GetShape()};
    for (const char* dim : tensor.GetSymbolicDimensions()) {
      declared.shape->names.emplace_back(dim != nullptr ? dim : "");
    }
  }
  if (Ort::ConstValue value;
      info.IsConstantInitializer() && info.GetInitializer(value).IsOK()) {
    declared.constant = ConstantOf(value);
  }
  return declared;
}

std::vector<std::string> Graph::Register(
    const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names = NamesOf(values);
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty() && !values_.contains(names[i]))
      values_[names[i]] = Read(values[i]);
  }
  return names;
}

void Graph::RegisterResults(Ort::ConstNode source, Node& node) {
  node.outputs = Register(source.GetOutputs());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    std::optional<DeclaredShape>& shape = values_.at(node.outputs[i]).shape;
    // An If whose branches differ in rank has none, and either is a fair guess.
    if (!shape && node.op == "If") {
      for (const Ort::AttrNameSubgraph& branch : source.GetSubgraphs()) {
        if (auto own = Read(branch.sub_graph.GetOutputs().at(i)).shape) {
          if (!shape || branch.attr_name == "then_branch")
            shape = std::move(own);
        }
      }
    }
    // Exporters name the dims of inner values carelessly.
    if (shape) std::ranges::fill(shape->names, "");
  }
}

const Constant* Graph::FindConstant(const std::string& name) const {
  const std::optional<Constant>& constant = values_.at(name).constant;
  return constant ? &*constant : nullptr;
}

void Graph::SetConstant(const std::string& name,
                        std::optional<Constant> constant) {
  values_.at(name).constant = std::move(constant);
}

std::vector<std::string> Graph::ConstantNames() const {
  std::vector<std::string> names;
  for (const auto& [name, declared] : values_) {
    if (declared.constant) names.push_back(name);
  }
  return names;
}

DType Graph::DTypeOf(const std::string& name) const {
  const int64_t type = values_.at(name).element_type;
  Need(type != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED,
       "'" + name + "' is not a tensor");
  return DTypeFromOnnx(type);
}

bool Graph::IsF16(const std::string& name) const {
  return !name.empty() &&
         values_.at(name).element_type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
}

const DeclaredShape* Graph::ShapeOf(const std::string& name) const {
  const std::optional<DeclaredShape>& shape = values_.at(name).shape;
  return shape ? &*shape : nullptr;
}

std::vector<std::string> NamesOf(
    const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Ort::ConstValueInfo& value : values) {
    names.push_back(value ? value.GetName() : "");
  }
  return names;
}

}  // namespace shapejit::ort
