"""OpenVINO as a contender, at the precision that the model's file asks for."""

import sys
from collections.abc import Mapping
from pathlib import Path

from .engine import Array, Sizes, Work


class OpenVino:
    def __init__(self, path: Path, threads: int, feed: Mapping[str, Array]) -> None:
        # Without this package it reports nothing to its makers.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "PERFORMANCE_HINT": "LATENCY",
            # By default it may multiply in bf16, and round activations to int8.
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }
        model = openvino.Core().compile_model(path, "CPU", settings)
        self._request, self._feed = model.create_infer_request(), dict(feed)

    def prepare(self, cell: Sizes) -> tuple[Work, list[Array]]:
        def work() -> list[Array]:
            return list(self._request.infer(self._feed).to_tuple())

        return work, work()
