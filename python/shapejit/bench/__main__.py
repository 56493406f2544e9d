"""Times shapejit's operators and whole models, alone or beside other libraries."""

import argparse
import importlib
import math
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from .._scalars import LONG_NAMES
from .._schemas import SCHEMAS

T = TypeVar("T")

_PEERS = ["eager", "compile", "numpy", "addmm", "openblas"]
_PARTS = ["base", "odd", "layouts", "threads", "tenfold", "startup"]
_LAYOUTS = ["contiguous", "transposed", "strided"]
_FORMS = [f"{by}-{of}" for by in ("export", "fused") for of in ("f32", "int8", "int4")]
_FORMS += ["q8_0", "q4_0"]
_USER_ERRORS = IndexError, OSError, RuntimeError, TypeError, ValueError, re.error


def _matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def check(word: str) -> str:
        if not re.fullmatch(pattern, word):
            raise argparse.ArgumentTypeError(f"{word!r} is not {wanted}")
        return word

    return check


def _one_of(choices: Iterable[str]) -> Callable[[str], str]:
    return _matching("|".join(choices), f"one of {', '.join(choices)}")


def _list_of(item: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda text: [item(word) for word in text.split(",")]


def _count(word: str) -> int:
    return int(_matching(r"[1-9]\d*", "a positive whole number")(word))


def _whole(word: str) -> int:
    return int(_matching(r"\d+", "a whole number")(word))


def _counts(text: str) -> list[int]:
    return [] if text == "none" else _list_of(_count)(text)


def _seconds(word: str) -> float:
    if not 0 <= float(word) < math.inf:
        raise argparse.ArgumentTypeError(f"{word!r} is not a length of time")
    return float(word)


def _size(text: str) -> tuple[str, list[int]]:
    check = _matching(r"[a-zA-Z_]\w*=\d+(,\d+)*", "like n=1024,65536")
    name, values = check(text).split("=")
    return name, _list_of(int)(values)


def _device(name: str) -> str:
    return f"{name}:0" if name in ("cuda", "hip") else name


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def _new_file(text: str) -> Path:
    """Fails now, and not after minutes of measuring."""
    path = Path(text)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {text}")
    return path


def _new_plot(text: str) -> Path:
    return _new_file(_matching(r".+\.(svg|png|pdf)", "an svg, png or pdf file")(text))


def _parser() -> argparse.ArgumentParser:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser("python -m shapejit.bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    sweep = commands.add_parser(
        "sweep",
        help="time one operator at each combination of the options' values",
        epilog="example: sweep fmod 'T[n]' 'T[n]' --size n=1024,65536 --dtype f32,f16",
    )
    add = sweep.add_argument
    add("op", type=_one_of(SCHEMAS))
    add("arguments", nargs="+", help="as in T[n,64], i64[n]<m, [T[n],T[m]] or dim=0")
    add("--size", type=_size, action="append", default=[], metavar="NAME=N,...")
    add("--dtype", type=_list_of(_one_of(LONG_NAMES)), help="for T; f32 by default")
    layouts = _list_of(_one_of(_LAYOUTS))
    add("--layout", type=layouts, default=_LAYOUTS[0], help=", ".join(_LAYOUTS))
    add("--threads", type=_list_of(_count), default=[cores])
    add("--device", type=_list_of(_device), default="cpu")

    peers = commands.add_parser("peers", help="time fixed rows beside other libraries")
    add = peers.add_argument
    add("--rows", default="", metavar="REGEX", help="those whose names match")
    for name, values in (("--peers", _PEERS), ("--parts", _PARTS)):
        text = f"some of {','.join(values)}"
        add(name, type=_list_of(_one_of(values)), default=values, help=text)
    add("--threads", type=_count, default=cores)
    add("--device", type=_device, default="cpu")

    model = commands.add_parser(
        "model",
        help="race a model against ONNX Runtime and llama.cpp",
        epilog="example: model HuggingFaceTB/SmolLM2-135M-Instruct --forms fused-int4",
    )
    add = model.add_argument
    add("model", help="a decoder's name on the hub or its folder, or an ONNX file")
    text = f"some of {','.join(_FORMS)}"
    add("--forms", type=_list_of(_one_of(_FORMS)), default=_FORMS, help=text)
    add("--prompts", type=_counts, default=[128, 512], help="lengths, or none")
    add("--steps", type=_counts, default=[64, 1000], help="past lengths, or none")
    add("--size", type=_size, action="append", default=[], metavar="DIM=N,...")
    add("--example", type=_file, metavar="FILE", help="generate.py, for q8_0 and q4_0")
    add("--text", type=_file, metavar="FILE", help="what accuracy is measured on")
    add("--scored", type=_whole, default=128, help="tokens of a passage, or 0")
    add("--tolerance", type=float, help="fail if an ONNX file's results differ by more")
    add("--cache", type=Path, metavar="FOLDER", help="where the forms are kept")
    add("--threads", type=_count, default=cores)

    suite = commands.add_parser(
        "suite", help="race models of text, vision and speech in ONNX Runtime"
    )
    add = suite.add_argument
    add("--models", type=_list_of(str), help="a list with commas; by default, all")
    add("--cache", type=Path, metavar="FOLDER", help="where the files are kept")
    add("--threads", type=_count, default=cores)

    compiled = commands.add_parser(
        "torch", help="race torch.compile's back ends on whole models"
    )
    add = compiled.add_argument
    add("--models", type=_list_of(str), help="a list with commas; by default, all")
    add("--threads", type=_count, default=cores)

    turns = {
        sweep: (5, 0.02),
        peers: (5, 0.02),
        model: (3, 0.15),
        suite: (10, 0.3),
        compiled: (8, 0.3),
    }
    for command, (rounds, seconds) in turns.items():
        add = command.add_argument
        add("--rounds", type=_count, default=rounds, help="turns for each contender")
        add("--seconds", type=_seconds, default=seconds, help="the length of a turn")
        add("--json", type=_new_file, metavar="FILE")
        if command is not compiled:
            add("--plot", type=_new_plot, metavar="FILE")
    return parser


def main() -> None:
    options = _parser().parse_args()
    extra = "bench" if options.command in ("sweep", "peers") else "bench-models"
    try:
        importlib.import_module(f"._{options.command}", __package__).run(options)
    except ModuleNotFoundError as error:
        sys.exit(f"{error}; {options.command} needs the extra shapejit[{extra}]")
    except _USER_ERRORS as error:
        sys.exit(f"{options.command}: {error}")


if __name__ == "__main__":
    main()
