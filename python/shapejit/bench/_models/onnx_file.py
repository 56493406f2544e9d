"""What a race needs to know of an ONNX file."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from .engine import Sizes
from .onnx_engines import PAST, PRESENT, Input

_TOKEN_INPUTS = {"input_ids", "attention_mask", "position_ids"}
_PRODUCTS = {"Gemm", "MatMul", "MatMulInteger", "MatMulNBits"}


class OnnxFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._graph = graph = onnx.load(path, load_external_data=False).graph
        except DecodeError:
            raise ValueError(f"{path} is not an ONNX model") from None
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        values = [value for value in graph.input if value.name not in self._weights]
        self.inputs = {value.name: self._describe(value) for value in values}
        self._pasts = {name for name in self.inputs if name.startswith(PAST)}

    def _describe(self, value: onnx.ValueInfoProto) -> Input:
        tensor = value.type.tensor_type
        if not tensor.HasField("shape"):
            raise ValueError(f"the input {value.name} is not a tensor of known rank")
        shape = tuple(
            dim.dim_value if dim.dim_value > 0 else dim.dim_param or f"{value.name}_{i}"
            for i, dim in enumerate(tensor.shape.dim)
        )
        rows = [
            self._weights[node.input[0]].dims[0]
            for node in self._graph.node
            if node.op_type == "Gather"
            and node.input[1] == value.name
            and node.input[0] in self._weights
            and not any(attribute.i for attribute in node.attribute)
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        return Input(dtype, shape, min(rows, default=1))

    def is_decoder(self) -> bool:
        """Whether its inputs and outputs have the names that exporters give those."""
        wanted = {"logits", *(name.replace(PAST, PRESENT) for name in self._pasts)}
        return (
            {len(self.inputs[name].shape) for name in self._pasts} == {4}
            and "input_ids" in self.inputs
            and self.inputs.keys() <= self._pasts | _TOKEN_INPUTS
            and wanted <= {value.name for value in self._graph.output}
        )

    def appends_in_place(self) -> bool:
        """Whether one buffer may be bound as both a past and its present."""
        readers = [node for node in self._graph.node if self._pasts & {*node.input}]
        return {node.op_type for node in readers} == {"GroupQueryAttention"}

    def decoder_inputs(self, sizes: Mapping[str, Sequence[int]]) -> dict[str, Input]:
        """The inputs, with numbers for each cache's heads and their width."""
        known: dict[int | str, int] = {}
        if (file := self.path.with_name("genai_config.json")).exists():
            decoder = json.loads(file.read_bytes())["model"]["decoder"]
            known["kv_cache_dim"] = decoder["head_size"]
        known.update((name, values[0]) for name, values in sizes.items())
        inputs = dict(self.inputs)
        for name in self._pasts:
            shape = tuple(known.get(dim, dim) for dim in inputs[name].shape)
            _require_numbers(shape[1::2])
            inputs[name] = replace(inputs[name], shape=shape)
        return inputs

    def cells(self, sizes: Mapping[str, Sequence[int]]) -> list[Sizes]:
        """Each combination of the sizes."""
        dims = [dim for each in self.inputs.values() for dim in each.shape]
        if unused := sorted(sizes.keys() - {*dims}):
            named = ", ".join(sorted({dim for dim in dims if isinstance(dim, str)}))
            raise ValueError(f"no input has a dim {unused[0]}; they have: {named}")
        _require_numbers([dim for dim in dims if dim not in sizes])
        combinations = itertools.product(*sizes.values())
        return [Sizes(dict(zip(sizes, each, strict=True))) for each in combinations]

    def product_bytes(self) -> int:
        """The size of the products' weights, with f32 as bf16 where that is exact."""
        nodes = self._graph.node
        sources = {n.output[0]: n.input[0] for n in nodes if n.op_type == "Transpose"}
        factors = [x for n in nodes if n.op_type in _PRODUCTS for x in n.input[1:]]
        total = 0
        for name in {sources.get(x, x) for x in factors} & self._weights.keys():
            tensor = onnx.TensorProto()
            tensor.CopyFrom(self._weights[name])  # It keeps the data that it loads.
            weight = numpy_helper.to_array(tensor, str(self.path.parent))
            is_bf16 = weight.dtype == "f4" and not np.any(weight.view("u4") & 0xFFFF)
            total += weight.nbytes // (2 if is_bf16 else 1)
        return total


def _require_numbers(dims: Sequence[int | str]) -> None:
    if names := dict.fromkeys(dim for dim in dims if isinstance(dim, str)):
        options = " ".join(f"--size {name}=N" for name in names)
        raise ValueError(f"the model leaves sizes open, so give {options}")
