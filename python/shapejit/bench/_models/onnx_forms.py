"""Writes a decoder's six ONNX forms with the tools that their users have."""

import io
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

_BLOCK_SIZE = 32
_ACCURACY_LEVEL = 4  # Activations are rounded to int8, which is the fastest.


def build(folder: Path, path: Path, precision: str) -> None:
    """Runs onnxruntime-genai's builder, whose attention is GroupQueryAttention."""
    from onnxruntime_genai.models import builder  # Only some forms need it.

    output = path.parent
    arguments = (
        None,
        str(folder),
        str(output),
        precision,
        "cpu",
        str(output / "scratch"),
    )
    words = [f"filename={path.name}", "prune_lm_head=true", "hf_token=false"]
    words += [f"block_size={_BLOCK_SIZE}", f"accuracy_level={_ACCURACY_LEVEL}"]
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        builder.create_model(
            *arguments, **builder.parse_extra_options(*arguments, words)
        )


def _load_for_quantizing(path: Path) -> onnx.ModelProto:
    """Unties a tied head, since the quantisers skip a weight behind a Transpose."""
    model = onnx.load(path)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "Transpose" and node.input[0] in weights:
            order = node.attribute[0].ints if node.attribute else None
            weight = numpy_helper.to_array(weights[node.input[0]]).transpose(order)
            graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
            graph.node.remove(node)
    return model


def to_int8(source: Path, path: Path) -> None:
    # Shape inference does not see through the builder's operators.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    model = _load_for_quantizing(source)
    quantize_dynamic(model, path, use_external_data_format=True, extra_options=options)
    for file in source.parent.glob("*.json"):  # The builder's, with the heads' width.
        shutil.copy(file, path.parent)


def to_int4(source: Path, path: Path) -> None:
    quantizer = MatMulNBitsQuantizer(
        _load_for_quantizing(source),
        block_size=_BLOCK_SIZE,
        is_symmetric=True,
        accuracy_level=_ACCURACY_LEVEL,
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(path), use_external_data_format=True)
