"""Runs ONNX models on shapejit, inside ONNX Runtime 1.24 or later."""

import os
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ._explanation import Explanation

__all__ = ["Explanation", "explain", "library_path", "session"]

Model = str | bytes | os.PathLike[str]

_PROVIDER = "shapejit"
_DISABLED_OPTIMIZERS = "optimization.disable_specified_optimizers"
# It runs before the plug-in is asked, and takes for a norm what only resembles one.
_NORM_FUSION = "LayerNormFusionL1"
_configuring = threading.Lock()


def library_path() -> str:
    """The plug-in, for onnxruntime.register_execution_provider_library."""
    path = Path(__file__).parent / "lib" / "libshapejit_onnxruntime.so"
    if not path.exists():
        raise FileNotFoundError(
            "shapejit was built without its plug-in. Install it again with pip, which "
            "gets ONNX Runtime's headers from conda-forge or from onnxruntime_ROOT."
        )
    return str(path)


def session(
    model: Model,
    options: Any = None,
    *,
    leave: Iterable[str] = (),
    claim_all: bool = False,
    profile_file: str | os.PathLike[str] | None = None,
) -> Any:
    """Makes an onnxruntime.InferenceSession that runs what it can on shapejit.

    `model` is a path or a serialised model. `options` is an onnxruntime.SessionOptions,
    to which the provider is added. Every kernel is compiled before this returns.

    Nodes of the kinds in `leave`, such as "Conv", are left to ONNX Runtime. With
    `claim_all`, even those are taken that would gain nothing.

    With `profile_file`, each step of each run is timed, and a table of the times
    is added to that file when the session is destroyed.
    """
    path = "" if profile_file is None else os.fspath(profile_file)
    return _session(model, options, leave, claim_all, profile_file=path)


def explain(
    model: Model,
    options: Any = None,
    *,
    leave: Iterable[str] = (),
    claim_all: bool = False,
) -> Explanation:
    """Says how `session` would divide the model. It compiles nothing."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nodes.tsv")
        path.touch()
        _session(model, options, leave, claim_all, explain_file=str(path))
        return Explanation.parse(path.read_text("utf-8", "replace"))


def _session(
    model: Model, options: Any, leave: Iterable[str], claim_all: bool, **files: str
) -> Any:
    path = library_path()
    import onnxruntime

    def devices() -> list[Any]:
        return [d for d in onnxruntime.get_ep_devices() if d.ep_name == _PROVIDER]

    if options is None:
        options = onnxruntime.SessionOptions()
    settings = {
        "num_threads": str(options.intra_op_num_threads),
        "leave": leave if isinstance(leave, str) else ",".join(leave),
        "claim_all": str(int(claim_all)),
        "profile_file": "",
    } | files
    entries = {f"ep.{_PROVIDER}.{name}": value for name, value in settings.items()}
    disabled = _entry(options, _DISABLED_OPTIMIZERS) or ""
    if _NORM_FUSION not in disabled:
        entries[_DISABLED_OPTIMIZERS] = f"{disabled};{_NORM_FUSION}".lstrip(";")
    # It trusts declared shapes. Partitions change which values it puts in one buffer,
    # and so could expose a wrong name that was harmless.
    options.enable_mem_reuse = False
    with _configuring:
        if not devices():
            onnxruntime.register_execution_provider_library(_PROVIDER, path)
        if _entry(options, f"ep.{_PROVIDER}.added") is None:
            options.add_provider_for_devices(devices(), settings)
        for key, value in entries.items():
            if _entry(options, key) != value:
                options.add_session_config_entry(key, value)
    # Otherwise an error would make it start again, without shapejit.
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def _entry(options: Any, key: str) -> Any:
    try:
        return options.get_session_config_entry(key)
    except RuntimeError:
        return None
