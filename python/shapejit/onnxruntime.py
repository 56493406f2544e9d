"""Runs ONNX models on shapejit, inside ONNX Runtime 1.24 or later."""

import os
import threading
from pathlib import Path
from typing import Any

__all__ = ["library_path", "session"]

_PROVIDER = "shapejit"
_registering = threading.Lock()


def library_path() -> str:
    """The plug-in, for onnxruntime.register_execution_provider_library."""
    path = Path(__file__).parent / "lib" / "libshapejit_onnxruntime.so"
    if not path.exists():
        raise FileNotFoundError(
            "shapejit was built without ONNX Runtime's headers, so it has no plug-in. "
            "In shapejit's source folder, run scripts/onnxruntime, which gets them; "
            "or set onnxruntime_ROOT to an installation of ONNX Runtime 1.24 or "
            "later, and install shapejit again."
        )
    return str(path)


def session(
    model: str | bytes | os.PathLike[str],
    options: Any = None,
    *,
    profile_file: str | os.PathLike[str] | None = None,
) -> Any:
    """Makes an onnxruntime.InferenceSession that runs what it can on shapejit.

    `model` is a path or a serialised model. `options` is a new
    onnxruntime.SessionOptions, to which the provider is added. Every kernel is
    compiled before this returns.

    With `profile_file`, each step of each run is timed, and a table of the times
    is added to that file when the session is destroyed.
    """
    path = library_path()
    import onnxruntime

    def devices() -> list[Any]:
        return [d for d in onnxruntime.get_ep_devices() if d.ep_name == _PROVIDER]

    with _registering:
        if not devices():
            onnxruntime.register_execution_provider_library(_PROVIDER, path)
    if options is None:
        options = onnxruntime.SessionOptions()
    settings = {"num_threads": str(options.intra_op_num_threads)}
    if profile_file is not None:
        settings["profile_file"] = os.fspath(profile_file)
    options.add_provider_for_devices(devices(), settings)
    # Otherwise an error would make it start again, without shapejit.
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)
