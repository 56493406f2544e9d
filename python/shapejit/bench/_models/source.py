"""A decoder of transformers: its forms, which are made once, and its true results."""

import copy
import hashlib
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
import tokenizers
import torch

from .._process import wait_until_idle
from .engine import Array
from .race import Accuracy

BITS = {"q8_0": 8, "q4_0": 4}  # The forms that llama.cpp and the example run.


@contextmanager
def quiet() -> Iterator[None]:
    """Exporters and quantisers have much to say that nobody can act on."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def default_cache() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, "shapejit-models")


class Source:
    def __init__(self, name: str, cache: Path | None) -> None:
        if Path(name).is_dir():
            self.folder = Path(name).resolve()
        else:
            wanted = ["*.json", "*.jinja", "merges.txt", "model*.safetensors"]
            found = huggingface_hub.snapshot_download(name, allow_patterns=wanted)
            self.folder, name = Path(found), name.rpartition("/")[2]
        cache = cache or default_cache()
        self._cache = cache / f"{Path(name).resolve().name}-{self._fingerprint()}"

    def _fingerprint(self) -> str:
        """It changes with the model, so that no form is ever stale."""
        digest = hashlib.sha256((self.folder / "config.json").read_bytes())
        for path in sorted(self.folder.glob("*.safetensors")):
            digest.update(f"{path.stat().st_size} {path.stat().st_mtime_ns}".encode())
        return digest.hexdigest()[:12]

    @cached_property
    def model(self) -> Any:
        from . import export  # Importing transformers takes seconds.

        return export.load(self.folder)

    def encode(self, text: str) -> list[int]:
        definition = (self.folder / "tokenizer.json").read_text("utf-8-sig")
        tokenizer = tokenizers.Tokenizer.from_str(definition)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer.encode(text).ids

    def file_of(self, form: str) -> Path:
        path = self._cache / form / ("model.gguf" if form in BITS else "model.onnx")
        if not path.exists():
            self._cache.mkdir(parents=True, exist_ok=True)
            # A form that was cut short is never found.
            with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
                (folder := Path(scratch, form)).mkdir()
                with quiet():
                    self._write(form, folder / path.name)
                folder.rename(path.parent)
        return path

    def _write(self, form: str, path: Path) -> None:
        if form in BITS:
            from . import gguf_forms

            return gguf_forms.write(self.model, path, BITS[form])
        from . import export, onnx_forms

        match form.split("-"):
            case "export", "f32":
                export.export(self.model, path)
            case "export", "int4":
                onnx_forms.to_int4(self.file_of("export-f32"), path)
            case maker, "int8":
                onnx_forms.to_int8(self.file_of(f"{maker}-f32"), path)
            case _, precision:
                onnx_forms.build(self.folder, path, precision.replace("f32", "fp32"))

    def product_weights(self) -> int:
        """How many weights a step multiplies by."""
        modules = [m for m in self.model.modules() if isinstance(m, torch.nn.Linear)]
        return sum(module.weight.numel() for module in modules)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def predict(
        self, passages: Array, change: Callable[[Array], Array] | None = None
    ) -> Any:
        """The logits for each passage's second half, with each matrix changed first."""
        model = self.model
        if change:
            model = copy.deepcopy(model)
            for weight in model.parameters():
                if weight.ndim == 2:
                    weight.copy_(torch.from_numpy(change(weight.detach().numpy())))
        tokens = torch.from_numpy(passages[:, :-1])
        logits = model(tokens, logits_to_keep=passages.shape[1] // 2).logits
        wait_until_idle()
        return logits.flatten(0, 1)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def count_greedy(self, tokens: Array, count: int) -> int:
        """How many of the last `count` tokens in a row are those it would choose."""
        tokens = torch.from_numpy(tokens)
        logits = self.model(tokens[None, :-1], logits_to_keep=count).logits[0]
        wait_until_idle()
        return int((logits.argmax(1) == tokens[-count:]).cumprod(0).sum())


def judge(logits: Array, reference: Any, passages: Array) -> Accuracy:
    actual = torch.from_numpy(logits)
    wanted = torch.from_numpy(passages[:, passages.shape[1] // 2 :]).flatten()
    ours, true = actual.log_softmax(1), reference.log_softmax(1)
    loss = torch.nn.functional.nll_loss
    return Accuracy(
        logit_error=float((actual - reference).square().mean().sqrt()),
        divergence=max(float((true.exp() * (true - ours)).sum(1).mean()), 0),
        perplexity=float(loss(ours, wanted).exp()),
        reference_perplexity=float(loss(true, wanted).exp()),
    )
