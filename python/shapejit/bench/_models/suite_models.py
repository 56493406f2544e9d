"""The suite's models: how each file is made, and what it is fed."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import tokenizers
from huggingface_hub import hf_hub_download
from matplotlib import cbook, image
from onnxruntime import quantization

from .engine import Array
from .source import quiet

Feed = Mapping[str, Array]

_MINILM = "Xenova/all-MiniLM-L6-v2"
_PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_CALIBRATION_FEEDS = 8


@dataclass(frozen=True)
class SuiteModel:
    make: Callable[[Path], Path]  # Given where to write a file, it says where that is.
    feed: Callable[[int], Feed]  # By number. The timed one is 0.
    original: "SuiteModel | None" = None  # In f32, if this one is quantised.


def _sentences(number: int) -> Feed:
    tokenizer = tokenizers.Tokenizer.from_file(
        hf_hub_download(_MINILM, "tokenizer.json")
    )
    tokenizer.no_padding()
    tokenizer.enable_truncation(128)
    ids = np.array([tokenizer.encode(topics["execmodel"][1000 * number :]).ids])
    mask = np.ones_like(ids)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}


def _picture(number: int) -> Feed:
    """A piece of the photograph that comes with matplotlib."""
    path = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    pixels = image.imread(path)[::2, ::2]
    piece = pixels[8 * number :, 3 * number :][:224, :224].transpose(2, 0, 1)
    return {"x": np.ascontiguousarray((piece[None] / 255 - 0.45) / 0.225, "f4")}


def _spectrogram(number: int) -> Feed:
    return {
        "x": np.random.default_rng(number).uniform(-1, 1, (1, 80, 3000)).astype("f4")
    }


def _phonemes_for_piper(number: int) -> Feed:
    ids = np.random.default_rng(number).integers(14, 60, (1, 100))
    no_noise = np.array([0, 1, 0], "f4")
    return {"input": ids, "input_lengths": np.array([100]), "scales": no_noise}


def _phonemes_for_kokoro(number: int) -> Feed:
    random = np.random.default_rng(number)
    return {
        "input_ids": random.integers(43, 69, (1, 20)),
        "style": random.normal(0, 0.1, (1, 256)).astype("f4"),
        "speed": np.ones(1, "f4"),
    }


def _from_hub(name: str, file: str, _: Path) -> Path:
    return Path(hf_hub_download(name, file))


def _vit() -> Any:
    import transformers

    return transformers.ViTForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )


def _whisper_encoder() -> Any:
    import transformers

    return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder


def _from_timm(name: str) -> Any:
    import timm

    return timm.create_model(name, pretrained=True)


def _exported(
    load: Callable[[], Any], feed: Callable[[int], Feed], open_dims: tuple[int, ...]
) -> SuiteModel:
    def make(path: Path) -> Path:
        import torch

        # An exporter takes a size of 1 to be fixed.
        example = torch.from_numpy(np.concatenate([feed(0)["x"]] * 2))
        torch.onnx.export(
            load().eval(),
            (example,),
            path,
            input_names=["x"],
            dynamic_shapes=[dict.fromkeys(open_dims, torch.export.Dim.DYNAMIC)],
            external_data=False,
            verbose=False,
        )
        return path

    return SuiteModel(make, feed)


def _static_int8(original: SuiteModel) -> SuiteModel:
    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            self._feeds = map(original.feed, range(1, _CALIBRATION_FEEDS + 1))

        def get_next(self) -> Feed | None:
            return next(self._feeds, None)

    def make(path: Path) -> Path:
        source = original.make(path.with_name("original.onnx"))
        quantization.quantize_static(source.resolve(), path, Reader())
        return path

    return SuiteModel(make, original.feed, original)


_minilm = SuiteModel(partial(_from_hub, _MINILM, "onnx/model.onnx"), _sentences)
MODELS = {
    "minilm": _minilm,
    "minilm-dynamic": SuiteModel(
        partial(_from_hub, _MINILM, "onnx/model_quantized.onnx"), _sentences, _minilm
    ),
    "minilm-static": _static_int8(_minilm),
    "vit": _exported(_vit, _picture, (0,)),
    "whisper-encoder": _exported(_whisper_encoder, _spectrogram, (0,)),
    "resnet50": _exported(partial(_from_timm, "resnet50.a1_in1k"), _picture, (0, 2, 3)),
    "resnet18-static": _static_int8(
        _exported(partial(_from_timm, "resnet18.a1_in1k"), _picture, (0, 2, 3))
    ),
    "piper": SuiteModel(
        partial(_from_hub, "rhasspy/piper-voices", _PIPER_VOICE), _phonemes_for_piper
    ),
    "kokoro": SuiteModel(
        partial(_from_hub, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
        _phonemes_for_kokoro,
    ),
}


def file_of(model: SuiteModel, path: Path) -> Path:
    """Makes the file at `path`, unless it is there already or comes from the hub."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch, quiet():
        made = model.make(Path(scratch, path.name))
        return made.rename(path) if made.is_relative_to(scratch) else made
