// The engine of matmul and addbmm, for any strides and dtypes. int_matmul
// shares a part of it.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_MATRIX_PRODUCT_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_MATRIX_PRODUCT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "ops/core/expression.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "ops/engines/product/weight_format.h"
#include "templates/common/matmul_args.h"

namespace sj {

// left @ right, written to a node's output through its epilogue. Leading dims
// broadcast, and a 1-D factor is a row on the left and a column on the right.
//
// The order of a sum depends on the sizes, the device and the product's dtype.
// It does not depend on layouts, on the epilogue, on whether a factor is
// packed, or on whether one is widened first.
struct MatrixProduct {
  // Makes it beta * addend + alpha * (the sum over t of left[t] @ right[t]),
  // rounded once.
  struct Sum {
    Operand addend;  // Broadcasts to the output, and may be the same elements.
    // Elements of TotalDType. If beta is 0, the addend does not count.
    uint64_t alpha;
    uint64_t beta;
  };

  // What a product of this dtype is summed and scaled in.
  static DType TotalDType(DType dtype);

  static MatrixProduct Of(const Lowering& lowering, Operand left, Operand right,
                          std::optional<Sum> sum = {});

  const Operand& output() const { return results.front(); }
  // How many terms each sum has.
  Dim Length() const;
  // Multiplications, with memory traffic counted as a few of them. It saturates
  // far above what any device does at once.
  Dim Work() const;

  // Sets the members Product, Output and Epilogue of a Config.
  void AddEpilogue(const Expression& epilogue, KernelSpec& spec) const;
  // For kernels that do the whole product: with those, and Left and Right.
  KernelSpec Spec(std::string header, std::vector<std::string> kernels,
                  const Expression& epilogue) const;
  // The arguments that say where the tensors are.
  kernel::MatmulArgs Locate(const Launch& launch) const;

  Operand left;
  Operand right;
  std::optional<Sum> sum;
  // The output, and then the epilogue's inputs or the addend.
  std::vector<Operand> results;
  DType total;
  // If not null, `right` has the type of a matrix, but its tensor holds that in
  // this format.
  const WeightFormat* format = nullptr;
};

// The right factor of an internal operator with the parameters `input`,
// `packed`, `format` and `columns`.
struct PackedFactor {
  static PackedFactor Of(const Call& call);

  // Whether `packed` has the shape that the others ask for.
  absl::Status Check(const Call& call, Inference& inference) const;

  Operand matrix;  // As MatrixProduct::right.
  const WeightFormat* format;
};

// The shape of left @ right. Messages call them `input` and `other`.
absl::StatusOr<Shape> InferProductShape(const TensorType& left,
                                        const TensorType& right,
                                        Inference& inference);

// As Op::operations, where the first input is the left factor.
double CountProductOperations(const Call& call,
                              absl::Span<const TensorView> inputs,
                              const TensorView& result);

Launcher LowerProductOnCpu(MatrixProduct product, Lowering& lowering);
Launcher LowerProductOnGpu(MatrixProduct product, Lowering& lowering);
Launcher LowerProduct(MatrixProduct product, Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_PRODUCT_MATRIX_PRODUCT_H_
