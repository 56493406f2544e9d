// convolution and int_convolution, and the internal operators that they are
// defined by.

#include "ops/engines/convolution/convolution.h"

#include <string>
#include <utility>
#include <vector>

#include "ops/core/definition.h"
#include "ops/core/op.h"

namespace sj {
namespace {

constexpr DTypeSet kByteDTypes = {DType::kU8, DType::kI8};

absl::Status CheckFilters(const Call& call, const Dim& channels,
                          const TensorType& weight, Inference& inference) {
  const int rank = call.Tensor("input").type.rank();
  if (weight.rank() != rank) {
    return inference.Refuse(kShapeError, "weight must have ", rank,
                            " dims, as input has");
  }
  const int64_t groups = call.Int("groups");
  if (groups < 1 || groups > kernel::kInt32Max) {
    return inference.Refuse(kValueError, "groups (", groups,
                            ") must be from 1 to ", kernel::kInt32Max);
  }
  const Shape& shape = weight.shape;
  SJ_RETURN_IF_ERROR(inference.Require(
      Eq(FloorDiv(shape[0], groups) * groups, shape[0]), "weight dim 0 (",
      shape[0], ") must be a multiple of groups (", groups, ")"));
  const Dim wanted = call.Bool("transposed") ? shape[0] : shape[1] * groups;
  return inference.Require(Eq(channels, wanted), "the channels of input (",
                           channels, ") must be those that weight is for (",
                           wanted, ")");
}

// Both `input` and the result are [N,C,...].
absl::StatusOr<Shape> InferShape(const Call& call, const Shape& input,
                                 const TensorType& weight,
                                 Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckFilters(call, input[1], weight, inference));
  const FilterSizes filters = FilterSizes::Of(call, weight);
  SJ_RETURN_IF_ERROR(CheckWindows(call, inference, filters.taps));
  SJ_RETURN_IF_ERROR(CheckPerDim(call, inference, "output_padding", 0));
  Shape shape = {input[0], filters.columns};
  for (const Window& window : WindowsOf(call, filters.taps)) {
    const int d = static_cast<int>(shape.size()) - 2;
    const Dim& size = input[2 + d];
    const Dim padding = window.before + window.after;
    const int64_t extra = PerDim(call, "output_padding")[d];
    if (!filters.transposed) {
      if (extra != 0)
        return inference.Refuse(kValueError, "output_padding needs transposed");
      SJ_RETURN_IF_ERROR(RequireWindowFits(inference, d, size, window));
      shape.push_back(FloorDiv(size + padding - window.Span(), window.stride) +
                      1);
      continue;
    }
    shape.push_back((size - 1) * window.stride + window.Span() + extra -
                    padding);
    SJ_RETURN_IF_ERROR(inference.Require(Le(1, shape.back()), "spatial dim ", d,
                                         " of the result (", shape.back(),
                                         ") must be positive"));
  }
  return shape;
}

// For a tensor that has one element for each output channel, or no dims.
absl::Status CheckPerColumn(const Call& call, const std::string& name,
                            const Dim& columns, Inference& inference) {
  const Operand* const tensor = call.FindTensor(name);
  if (tensor == nullptr || tensor->type.rank() == 0) return absl::OkStatus();
  if (tensor->type.rank() > 1) {
    return inference.Refuse(kShapeError, name, " must have one dim, or none");
  }
  const Dim& size = tensor->type.shape[0];
  return inference.Require(Eq(size, columns), name, " dim 0 (", size,
                           ") must equal the result's channels (", columns,
                           ")");
}

absl::Status CheckZeroPoints(const Call& call, const Dim& columns,
                             Inference& inference) {
  for (const std::string factor : {"input", "weight"}) {
    const Operand* const zero = call.FindTensor(factor + "_zero_point");
    if (zero != nullptr && zero->type.dtype != call.Tensor(factor).type.dtype) {
      return inference.Refuse(kTypeError, factor,
                              "_zero_point must have the dtype of ", factor);
    }
  }
  if (call.Has("input_zero_point") &&
      call.Tensor("input_zero_point").type.rank() > 0) {
    return inference.Refuse(kShapeError, "input_zero_point must have no dims");
  }
  return CheckPerColumn(call, "weight_zero_point", columns, inference);
}

bool IsOfBytes(const Call& call) {
  return kByteDTypes.Contains(call.Tensor("input").type.dtype);
}

DType ResultDType(const Call& call) {
  if (IsOfBytes(call)) return DType::kI32;
  return Promote(call.Tensor("input").type.dtype,
                 call.Tensor("weight").type.dtype);
}

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckImageRank(call, inference));
  SJ_ASSIGN_OR_RETURN(Shape shape,
                      InferShape(call, call.Tensor("input").type.shape,
                                 call.Tensor("weight").type, inference));
  SJ_RETURN_IF_ERROR(IsOfBytes(call)
                         ? CheckZeroPoints(call, shape[1], inference)
                         : CheckPerColumn(call, "bias", shape[1], inference));
  return inference.AddOutput({ResultDType(call), std::move(shape)});
}

// A bias whose length is only required to be right would broadcast the result.
absl::StatusOr<Argument> BiasToAdd(const Call& call, Definition& definition) {
  if (call.Tensor("bias").type.rank() == 0) return call["bias"];
  const Shape columns = {
      FilterSizes::Of(call, call.Tensor("weight").type).columns};
  return definition.Apply("reshape", {call["bias"], SizeArgument(columns)});
}

absl::StatusOr<Argument> InChannelsLast(const Call& call,
                                        Definition& definition) {
  const int rank = call.Tensor("input").type.rank();
  const bool of_bytes = IsOfBytes(call);
  SJ_ASSIGN_OR_RETURN(
      const Argument input,
      definition.Apply("transpose", {call["input"], ToChannelsLast(rank)}));
  SJ_ASSIGN_OR_RETURN(
      Argument result,
      definition.Apply(
          "convolve",
          {input, call["weight"], of_bytes ? call["input_zero_point"] : None(),
           of_bytes ? call["weight_zero_point"] : None(), call["stride"],
           call["padding"], call["dilation"], call["transposed"],
           call["output_padding"], call["groups"]}));
  const DType dtype = ResultDType(call);
  DType so_far = MatrixProduct::TotalDType(dtype);
  if (!of_bytes && call.Has("bias")) {
    SJ_ASSIGN_OR_RETURN(const Argument bias, BiasToAdd(call, definition));
    SJ_ASSIGN_OR_RETURN(result, definition.Apply("add", {result, bias}));
    so_far = Promote(so_far, call.Tensor("bias").type.dtype);
  }
  if (so_far != dtype) {
    SJ_ASSIGN_OR_RETURN(
        result, definition.Apply("cast", {result, std::string(NameOf(dtype))}));
  }
  return definition.Apply("transpose", {result, ToChannelsFirst(rank)});
}

absl::Status InferInChannelsLast(const Call& call, Inference& inference) {
  const TensorType& input = call.Tensor("input").type;
  SJ_ASSIGN_OR_RETURN(
      const Shape shape,
      InferShape(call, Permuted(input.shape, ToChannelsFirst(input.rank())),
                 UnpackedWeightType(call), inference));
  return inference.AddOutput({MatrixProduct::TotalDType(ResultDType(call)),
                              Permuted(shape, ToChannelsLast(input.rank()))});
}

double CountOperations(const Call& call, absl::Span<const TensorView> inputs,
                       const TensorView& result) {
  const auto weights = static_cast<double>(
      call.Has("packed_from") ? UnpackedWeightType(call).Count().offset()
                              : inputs[1].count);
  const TensorView& image = call.Bool("transposed") ? inputs[0] : result;
  if (image.count == 0) return 0;
  return 2 * weights * static_cast<double>(image.count) /
         static_cast<double>(image.shape().back());
}

absl::StatusOr<Launcher> LowerPack(const Call& call, Lowering& lowering) {
  const Operand& weight = call.Tensor("weight");
  return [weight, output = lowering.output(),
          filters = FilterLocator(FilterSizes::Of(call, weight.type),
                                  lowering)](Launch& launch) {
    return filters.Locate(launch).Pack(launch, launch[weight].data,
                                       launch[output].data);
  };
}

Param TransposedParam() {
  return {.name = "transposed",
          .kind = Param::Kind::kBool,
          .fallback = false,
          .doc =
              "Each element of input adds a window to the result, and padding "
              "cuts that."};
}

Param GroupsParam() {
  return {.name = "groups",
          .kind = Param::Kind::kInt,
          .fallback = int64_t{1},
          .doc =
              "Cuts the channels of input and of the result into so many "
              "groups, each of which is convolved by itself."};
}

Param OptionalTensor(const char* name, DTypeSet dtypes, const char* doc) {
  return {.name = name,
          .kind = Param::Kind::kTensor,
          .dtypes = dtypes,
          .fallback = None(),
          .doc = doc};
}

// `own` come after the two factors.
std::vector<Param> ParamsWith(DTypeSet dtypes, const std::vector<Param>& own) {
  using Kind = Param::Kind;
  std::vector<Param> all = {
      {.name = "input",
       .kind = Kind::kTensor,
       .dtypes = dtypes,
       .doc = "[N,C], then 1 or 2 spatial dims."},
      {.name = "weight",
       .kind = Kind::kTensor,
       .dtypes = dtypes,
       .doc = "[O,C/groups], or if transposed [C,O/groups], and then a "
              "window's taps."},
      {.name = "stride",
       .kind = Kind::kInts,
       .fallback = int64_t{1},
       .doc = "For all spatial dims, or for each."},
      PaddingParam(),
      DilationParam(),
      TransposedParam(),
      {.name = "output_padding",
       .kind = Kind::kInts,
       .fallback = int64_t{0},
       .doc =
           "If transposed, lengthens all spatial dims, or each, at the end."},
      GroupsParam()};
  all.insert(all.begin() + 2, own.begin(), own.end());
  return all;
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const std::vector<Param> zero_points = {
      OptionalTensor("input_zero_point", kByteDTypes,
                     "Has input's dtype and no dims. None is 0."),
      OptionalTensor(
          "weight_zero_point", kByteDTypes,
          "Has weight's dtype, and no dims or the shape [O]. None is 0.")};
  std::vector<Param> internal_params = ParamsWith(kNumberDTypes, zero_points);
  // If it is given, `weight` is pack_filters of a tensor of this shape.
  internal_params.push_back(
      {.name = "packed_from", .kind = Kind::kDims, .fallback = None()});
  return {
      {.name = "convolution",
       .summary = "A convolution over 1 or 2 spatial dims, as conv1d, conv2d "
                  "and their transposes give it. It is summed in f32 or wider, "
                  "and rounded once. Padding is zeros, as are the gaps between "
                  "a transposed one's inputs. They may or may not "
                  "make NaN of a weight that is not finite.",
       .params = ParamsWith(
           kFloatDTypes,
           {OptionalTensor("bias", kFloatDTypes, "Has the shape [O].")}),
       .result =
           "[N,O], in the dtype that input and weight promote to. With span = "
           "dilation * (taps - 1) + 1, and p the padding at both ends, a "
           "spatial dim is (in + p - span) / stride + 1, rounded down, or if "
           "transposed (in - 1) * stride + span + output_padding - p.",
       .errors = "It is a shape error if a spatial dim of the result would not "
                 "be positive.",
       .example = {{"f32:[[[1,2,3,4]]]", "f32:[[[1,10]]]", "stride=2"},
                   "f32:[[[21,43]]]"},
       .infer = Infer,
       .define = InChannelsLast},
      {.name = "int_convolution",
       .summary = "The exact convolution of input - input_zero_point with "
                  "weight - weight_zero_point. No step saturates, and only a "
                  "sum that does not fit an i32 wraps.",
       .params = ParamsWith(kByteDTypes, zero_points),
       .result = "i32, with the shape that convolution gives.",
       .example = {{"u8:[[[255,0,130]]]", "i8:[[[-128,127]]]", "u8:128"},
                   "i32:[[[-32512,16638]]]"},
       .infer = Infer,
       .define = InChannelsLast},
      {.name = "convolve",
       .internal = true,
       .summary =
           "The unrounded sums of either convolution, with the channels last.",
       .params = std::move(internal_params),
       .infer = InferInChannelsLast,
       .lower =
           [](const Call& call, Lowering& lowering) {
             return lowering.target().is_gpu()
                        ? LowerConvolutionOnGpu(call, lowering)
                        : LowerConvolutionOnCpu(call, lowering);
           },
       .takes_epilogue = true,
       .operations = CountOperations},
      {.name = "pack_filters",
       .internal = true,
       .summary =
           "A convolution's contiguous weights as FilterPanels, on a CPU.",
       .params = {{.name = "weight", .kind = Kind::kTensor},
                  TransposedParam(),
                  GroupsParam()},
       .infer =
           [](const Call& call, Inference& inference) {
             return inference.AddOutput(
                 FilterSizes::Of(call, call.Tensor("weight").type)
                     .PackedType());
           },
       .lower = LowerPack}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
