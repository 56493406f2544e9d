"""Unmodified models of PyTorch's, as they are or under torch.compile."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import transformers

from .engine import Array, Work
from .source import quiet

_NEW_TOKENS = 32


class Workload(NamedTuple):
    module: Any  # Its `forward` is what is compiled.
    run: Callable[[], Any]  # Gives one tensor.


def _tokens(count: int) -> Any:
    return torch.randint(1000, 20000, (1, count))


def _bert() -> Workload:
    model = transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased")
    ids = _tokens(128)
    return Workload(model, lambda: model(ids, attention_mask=torch.ones_like(ids))[0])


def _vit() -> Workload:
    model = transformers.ViTForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    image = torch.randn(1, 3, 224, 224)
    return Workload(model, lambda: model(image).logits)


def _whisper() -> Workload:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        "openai/whisper-tiny"
    )
    sound, ids = torch.rand(1, 80, 3000), _tokens(32)
    return Workload(model, lambda: model(sound, decoder_input_ids=ids).logits)


def _resnet() -> Workload:
    import timm

    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    return Workload(model, partial(model, torch.randn(1, 3, 224, 224)))


def _smollm() -> Workload:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    lengths = {"min_new_tokens": _NEW_TOKENS, "max_new_tokens": _NEW_TOKENS}
    return Workload(
        model, partial(model.generate, _tokens(64), do_sample=False, **lengths)
    )


MODELS = {
    "bert": _bert,
    "vit": _vit,
    "whisper": _whisper,
    "resnet50": _resnet,
    "smollm": _smollm,
}


class TorchModel:
    def __init__(self, name: str, backend: str | None, freezes: bool) -> None:
        """With no back end it is eager."""
        torch.manual_seed(0)
        with quiet():
            module, run = MODELS[name]()
        self._run = torch.no_grad()(run)
        begin = time.perf_counter()
        if backend is not None:
            from torch._inductor import config

            config.freezing = freezes
            module.forward = torch.compile(
                module.forward, backend=backend, dynamic=True
            )
        self._result = self._run().numpy()
        self.first_seconds = time.perf_counter() - begin

    def prepare(self, _: object) -> tuple[Work, list[Array]]:
        return self._run, [self._result]

    def share_outside_partitions(self) -> float:
        """Of a run's time: Python, Dynamo's guards and PyTorch's own kernels."""
        with torch.profiler.profile() as profile, torch.profiler.record_function("run"):
            self._run()
        times = {each.key: each.cpu_time_total for each in profile.key_averages()}
        return float(1 - times.get("shapejit", 0) / times["run"])
