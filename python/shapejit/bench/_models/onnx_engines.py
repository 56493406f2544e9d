"""ONNX Runtime as a contender, with the plug-in or without."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .engine import Array, Decoder, Sizes, Tokens, Work

PAST, PRESENT = "past_key_values.", "present."


@dataclass(frozen=True)
class Input:
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    bound: int  # The rows of the table that it indexes, or 1.


class Session:
    def __init__(self, path: Path, threads: int, plug_in: bool) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        levels = onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = levels.ORT_ENABLE_ALL
        if plug_in:
            from ...onnxruntime import session

            entry = "session.record_ep_graph_assignment_info"
            options.add_session_config_entry(entry, "1")
            self.session = session(path, options)
        else:
            providers = ["CPUExecutionProvider"]
            self.session = onnxruntime.InferenceSession(path, options, providers)

    def claims(self) -> tuple[int, int]:
        """The plug-in's partitions, and the nodes that it left to ONNX Runtime."""
        parts = self.session.get_provider_graph_assignment_info()
        others = [part for part in parts if part.ep_name != "shapejit"]
        return len(parts) - len(others), sum(len(part.get_nodes()) for part in others)


class OnnxModel(Session):
    """Any model, on random inputs."""

    def __init__(
        self, path: Path, threads: int, plug_in: bool, inputs: Mapping[str, Input]
    ) -> None:
        super().__init__(path, threads, plug_in)
        self._inputs = inputs

    def prepare(self, cell: Sizes) -> tuple[Work, list[Array]]:
        random = np.random.default_rng(0)
        feed = {}
        for name, each in self._inputs.items():
            shape = [cell.dims[d] if isinstance(d, str) else d for d in each.shape]
            if "mask" in name and len(shape) == 2 and all(shape):
                # All rows but the first are padded.
                lengths = random.integers(1, shape[1] + 1, (shape[0], 1))
                lengths[0] = shape[1]
                values: Array = np.arange(shape[1]) < lengths
            elif each.dtype.kind == "f":
                values = random.standard_normal(shape)
            else:
                values = random.integers(each.bound, size=shape)
            feed[name] = np.asarray(values, each.dtype)
        work = partial(self.session.run, None, feed)
        return work, work()


class FedModel(Session):
    """Any model, on one given feed."""

    def __init__(
        self, path: Path, threads: int, plug_in: bool, feed: Mapping[str, Array]
    ) -> None:
        super().__init__(path, threads, plug_in)
        self._work = partial(self.session.run, None, feed)

    def prepare(self, cell: Sizes) -> tuple[Work, list[Array]]:
        return self._work, self._work()


class OnnxDecoder(Session, Decoder):
    """Binds the caches, so that no run allocates them or copies them out.

    If `in_place`, one buffer is both past and present. Otherwise two take turns.
    """

    def __init__(
        self,
        path: Path,
        threads: int,
        plug_in: bool,
        inputs: Mapping[str, Input],
        in_place: bool,
        text: Array,
    ) -> None:
        Session.__init__(self, path, threads, plug_in)
        Decoder.__init__(self, text)
        self._inputs, self._in_place = inputs, in_place
        self._buffers: dict[str, list[Array]] = {}
        for name, each in inputs.items():
            if name.startswith(PAST):
                size = len(text) * int(each.shape[1]) * int(each.shape[3])
                count = 1 if in_place else 2
                self._buffers[name] = list(np.zeros((count, size), each.dtype))

    def read(self, tokens: Array, past: int) -> Array:
        """`past` is 0, or all the tokens that have been read."""
        binding = self._bind(tokens, past, capacity=len(self.text))
        self.session.run_with_iobinding(binding)
        for buffers in self._buffers.values():
            buffers.reverse()
        return _last_logits(binding)

    def prepare(self, cell: Tokens) -> tuple[Work, list[Array]]:
        # To read the past as a prompt would raise the peak of memory.
        size = max(len(buffers[0]) for buffers in self._buffers.values())
        noise = np.random.default_rng(0).standard_normal(size, "f4")
        for source, *_ in self._buffers.values():
            source[:] = noise[: len(source)]
        end = cell.past + cell.new
        binding = self._bind(self.text[cell.past : end], cell.past, capacity=end)
        work = partial(self.session.run_with_iobinding, binding)
        work()
        return work, [_last_logits(binding)]

    def _bind(self, tokens: Array, past: int, capacity: int) -> Any:
        end = past + len(tokens)
        rows = {
            "input_ids": tokens,
            "attention_mask": np.ones(end),
            "position_ids": np.arange(past, end),
        }
        binding = self.session.io_binding()
        for name in rows.keys() & self._inputs.keys():
            row = np.array([rows[name]], self._inputs[name].dtype)
            binding.bind_cpu_input(name, row)
        binding.bind_output("logits")
        old, new = (capacity, capacity) if self._in_place else (past, end)
        for name, buffers in self._buffers.items():
            dtype, (_, heads, _, width) = buffers[0].dtype, self._inputs[name].shape
            source, target = buffers[0].ctypes.data, buffers[-1].ctypes.data
            present = name.replace(PAST, PRESENT)
            binding.bind_input(name, "cpu", 0, dtype, [1, heads, old, width], source)
            binding.bind_output(
                present, "cpu", 0, dtype, [1, heads, new, width], target
            )
        return binding


def _last_logits(binding: Any) -> Array:
    logits = binding.get_outputs()[0].numpy()
    return logits.reshape(-1, logits.shape[-1])[-1].astype("f4")
