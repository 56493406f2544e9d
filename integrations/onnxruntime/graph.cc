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

Constant ConstantOf(Ort::ConstValue value) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  const ONNXTensorElementDataType type = info.GetElementType();
  const DType dtype =
      type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4    ? DType{SJ_INT, 4, 1}
      : type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4 ? DType{SJ_UINT, 4, 1}
                                                    : DTypeFromOnnx(type);
  return {dtype, info.GetShape(), value.GetTensorRawData()};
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
      attribute.GetTensorAttributeAsOrtValue(*tensor).IsOK() &&
      std::ranges::count(kDTypes,
                         tensor->GetTensorTypeAndShapeInfo().GetElementType(),
                         &DTypeRow::onnx) > 0) {
    Constant constant = ConstantOf(tensor->GetConst());
    constant.owner = tensor;
    return constant;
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

Graph::Graph(Ort::ConstGraph graph, std::set<std::string> model_inputs)
    : model_inputs_(std::move(model_inputs)),
      outputs_(NamesOf(graph.GetOutputs())) {
  for (const Ort::ConstNode& source : graph.GetNodes()) {
    const std::string domain = source.GetDomain();
    Node& node = nodes_.emplace_back(Node{
        .op = (domain.empty() ? "" : domain + ".") + source.GetOperatorType(),
        .version = source.GetSinceVersion(),
        .inputs = Register(source.GetInputs()),
        .outputs = Register(source.GetOutputs()),
        .source = source});
    for (const std::string& name : NamesOf(source.GetImplicitInputs())) {
      node.inputs.push_back(name);
    }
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

std::vector<std::string> Graph::Register(
    const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names = NamesOf(values);
  for (size_t i = 0; i < names.size(); ++i) values_[names[i]] = values[i];
  return names;
}

std::optional<Constant> Graph::FindConstant(const std::string& name) const {
  const Ort::ConstValueInfo info = values_.at(name);
  if (!info.IsConstantInitializer()) return std::nullopt;
  Ort::ConstValue value;
  Ort::ThrowOnError(info.GetInitializer(value));
  Need(value && value.IsTensor(), name + " is not a dense tensor");
  return ConstantOf(value);
}

DeclaredType Graph::TypeOf(const std::string& name) const {
  const Ort::ConstTypeInfo info = values_.at(name).TypeInfo();
  Need(info && info.GetONNXType() == ONNX_TYPE_TENSOR,
       name + " is not a tensor");
  const auto tensor = info.GetTensorTypeAndShapeInfo();
  Need(tensor.HasShape(), "the rank of " + name + " is not known");
  DeclaredType type = {DTypeFromOnnx(tensor.GetElementType()),
                       tensor.GetShape()};
  // Exporters name the dims of inner values carelessly, so those are unnamed.
  const bool named = model_inputs_.contains(name);
  for (const char* dim : tensor.GetSymbolicDimensions()) {
    type.names.emplace_back(named && dim != nullptr ? dim : "");
  }
  return type;
}

bool Graph::IsF16(const std::string& name) const {
  if (name.empty()) return false;
  const Ort::ConstTypeInfo info = values_.at(name).TypeInfo();
  return info && info.GetONNXType() == ONNX_TYPE_TENSOR &&
         info.GetTensorTypeAndShapeInfo().GetElementType() ==
             ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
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
