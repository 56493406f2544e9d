"""The command that races whole models against ONNX Runtime and llama.cpp."""

import argparse
import importlib.util
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnxruntime
from tqdm import tqdm

from ._models import bandwidth, example_engine, report, worker
from ._models.engine import Array, Tokens
from ._models.onnx_engines import OnnxDecoder, OnnxModel
from ._models.onnx_file import OnnxFile
from ._models.race import OURS, Maker, Race, Result
from ._models.source import BITS, Source, judge
from ._process import Process, seconds_used_by_others
from ._report import describe_machine, write_json

_STOCK, _LLAMA = "ONNX Runtime", "llama.cpp"
# Prose that every Python has: two chapters of its language reference.
_TEXT = topics["execmodel"] + topics["objects"]
# A perplexity needs more text than a comparison of logits does.
_PERPLEXITY_PASSAGES = 3


def _token_cells(options: argparse.Namespace) -> list[Tokens]:
    prompts = [Tokens(length, 0) for length in options.prompts]
    return prompts + [Tokens(1, past) for past in options.steps]


def _onnx_makers(
    engine: Callable[..., Any], *args: Any, **kwargs: Any
) -> dict[str, Maker]:
    sides = {_STOCK: False, OURS: True}
    return {
        name: partial(engine, *args, side, **kwargs) for name, side in sides.items()
    }


def _decoder_makers(
    file: OnnxFile, options: argparse.Namespace, text: Array
) -> dict[str, Maker]:
    return _onnx_makers(
        OnnxDecoder,
        file.path,
        options.threads,
        inputs=file.decoder_inputs(dict(options.size)),
        in_place=file.appends_in_place(),
        text=text,
    )


class _OwnFile:
    """The race of an ONNX file as it is."""

    def __init__(self, options: argparse.Namespace) -> None:
        file = OnnxFile(Path(options.model))
        self.forms, self.notes = [file.path.name], list[str]()
        self._weight_bytes = None
        if file.is_decoder():
            self.cells: list[Any] = _token_cells(options)
            context = max((cell.past + cell.new for cell in self.cells), default=1)
            bound = file.inputs["input_ids"].bound
            text = np.random.default_rng(0).integers(bound, size=context)
            self._makers = _decoder_makers(file, options, text)
            self._weight_bytes = file.product_bytes()
        else:
            self.cells = file.cells(dict(options.size))
            arguments = file.path, options.threads
            self._makers = _onnx_makers(OnnxModel, *arguments, inputs=file.inputs)

    def run(self, form: str, race: Race) -> Result:
        race.announce(f"{form}: reading")
        result = Result(form, self.cells, weight_bytes=self._weight_bytes)
        with race.run(result, self._makers, same_weights=True):
            pass
        race.time_starts(result, self._makers)
        return result


class _Forms:
    """The races of the forms that are made from a decoder of transformers."""

    def __init__(self, options: argparse.Namespace) -> None:
        if options.size or options.tolerance is not None:
            raise ValueError("--size and --tolerance are for an ONNX file")
        self._options, self.cells = options, _token_cells(options)
        self.forms = [f for f in options.forms if options.example or f not in BITS]
        if not self.forms:
            raise ValueError(f"{options.forms[0]} needs --example examples/generate.py")
        self.notes = []
        if self.forms != options.forms:
            self.notes.append("q8_0 and q4_0 are left out, as they need --example.")
        self._source = Source(options.model, options.cache)
        text = options.text.read_text("utf-8-sig") if options.text else _TEXT
        tokens = self._source.encode(text)
        count = _PERPLEXITY_PASSAGES if BITS.keys() & self.forms else 1
        needed = count * 2 * options.scored
        if len(tokens) < max(needed, 1):
            raise ValueError(f"the text has {len(tokens)} tokens, but needs {needed}")
        self._passages = np.array(tokens[:needed]).reshape(count, 2 * options.scored)
        ends = [cell.past + cell.new for cell in self.cells]
        ends += [2 * options.scored, options.scored + report.GREEDY_TOKENS]
        self._text = np.resize(tokens, max(ends))

    def run(self, form: str, race: Race) -> Result:
        race.announce(f"{form}: making its file")
        result = Result(form, self.cells)
        (self._run_example if form in BITS else self._run_plug_in)(result, race)
        return result

    @cached_property
    def _true_logits(self) -> Any:
        return self._source.predict(self._passages[:1])

    def _run_plug_in(self, result: Result, race: Race) -> None:
        file = OnnxFile(self._source.file_of(result.form))
        result.weight_bytes = file.product_bytes()
        makers = _decoder_makers(file, self._options, self._text)
        passages, count = self._passages[:1], report.GREEDY_TOKENS
        with race.run(result, makers, same_weights=True) as contenders:
            race.announce(f"{result.form}: accuracy")
            for name, each in contenders.items() if passages.size else ():
                figures, logits = (
                    result.contenders[name],
                    each(worker.predict, passages),
                )
                figures.accuracy = judge(logits, self._true_logits, passages)
                if result.form.endswith("f32") and name == OURS:
                    prompt = passages[0, : self._options.scored]
                    tokens = each(worker.continue_greedily, prompt, count)
                    figures.greedy_tokens = self._source.count_greedy(tokens, count)

    @cached_property
    def _has_llama(self) -> bool:
        if not all(map(importlib.util.find_spec, ("llama_cpp", "gguf"))):
            self.notes.append("llama.cpp is left out: it needs llama-cpp-python, gguf.")
            return False
        from ._models import gguf_forms, llama_engine

        can_write = gguf_forms.can_write(self._source.model.config)
        refusal = "llama.cpp is left out: this model cannot be written for it"
        self.notes.append(f"{llama_engine.describe() if can_write else refusal}.")
        return can_write

    def _run_example(self, result: Result, race: Race) -> None:
        """Each side is judged against its own weights, multiplied in f32."""
        source, file, bits = self._source, self._options.example, BITS[result.form]
        ours = partial(example_engine.Example, file, source.folder, bits, self._text)
        makers: dict[str, Maker] = {OURS: ours}
        sides = [([OURS], example_engine.round_trip(file, bits))]
        if self._has_llama:
            from ._models import gguf_forms, llama_engine

            path = source.file_of(result.form)
            theirs = {_LLAMA: False, f"{_LLAMA}, flash": True}
            for name, flash in theirs.items():
                arguments = path, race.threads, flash, self._text
                makers[name] = partial(llama_engine.LlamaCpp, *arguments)
            sides.append(([*theirs], gguf_forms.round_trip(bits)))
        # Each block of 32 has a scale of two bytes.
        result.weight_bytes = source.product_weights() * (4 * bits + 2) // 32
        with race.run(result, makers, same_weights=False) as contenders:
            race.announce(f"{result.form}: accuracy")
            for names, round_trip in sides if self._passages.size else ():
                reference = source.predict(self._passages, round_trip)
                for name in names:
                    logits = contenders[name](worker.predict, self._passages)
                    accuracy = judge(logits, reference, self._passages)
                    result.contenders[name].accuracy = accuracy


def _run_all(races: _OwnFile | _Forms, options: argparse.Namespace) -> list[Result]:
    stages = len(races.forms) * (len(races.cells) + 3)
    progress = tqdm(total=stages + 1, disable=None, leave=False)
    reader = Process(options.threads)

    def announce(stage: str) -> None:
        progress.update()
        progress.set_description(stage)

    def read() -> float:
        return reader.start(bandwidth.measure).result()

    race = Race(options.threads, options.rounds, options.seconds, announce, read)
    with progress, closing(reader):
        return [races.run(form, race) for form in races.forms]


def run(options: argparse.Namespace) -> None:
    names = [name for name, _ in options.size]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"--size gives {repeated[0]} twice")
    machine = f"{describe_machine(['cpu'])}, {_STOCK} {onnxruntime.__version__}"
    start, used = time.monotonic(), seconds_used_by_others()
    is_file = options.model.endswith(".onnx") or Path(options.model).is_file()
    races = _OwnFile(options) if is_file else _Forms(options)
    results = _run_all(races, options)
    seconds = time.monotonic() - start
    others = max(seconds_used_by_others() - used, 0) / seconds
    lines = [f"{machine}; {options.threads} threads.", *races.notes]
    lines += [
        f"It took {seconds:.0f} s, while other work kept {others:.2f} cores busy."
    ]

    print(options.model, *lines, sep="\n")
    groups = {
        ("The plug-in", _STOCK): [r for r in results if r.form not in BITS],
        ("The example", _LLAMA): [r for r in results if r.form in BITS],
    }
    means = {}
    for (title, peer), group in groups.items():
        report.print_speeds(title, peer, group)
        if ratios := report.speedups(group):
            means[peer] = statistics.geometric_mean(ratios.values())
    report.print_details(results)
    if options.json:
        about = {"model": options.model, "machine": "\n".join(lines)}
        write_json(options.json, {**about, "geometric_means": means, "forms": results})
    if options.plot:
        title = f"{Path(options.model).name} on {options.threads} threads, against "
        report.plot(options.plot, title + (" and ".join(means) or "nothing"), results)
    difference = results[0].difference or 0
    if options.tolerance is not None and difference > options.tolerance:
        raise ValueError(f"the results differ by {difference:.1e}")
