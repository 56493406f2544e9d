"""Tensor operators for sizes that are known only at run time.

Each operator takes the arrays of NumPy, PyTorch or any library with DLPack,
without copying them, and returns the same kind of array.
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from ._api import *  # noqa: F403
    from ._core import __version__ as __version__
    from ._operators import *  # noqa: F403
else:
    # The names load at first use, since shapejit.onnxruntime needs none of them
    # and a session would start a tenth later.

    def _load() -> dict[str, object]:
        api = vars(_importlib.import_module("._api", __name__))
        names = ["__all__", *api["__all__"], *api["_operators"].__all__]
        globals().update({name: api[name] for name in names})
        return globals()

    def __getattr__(name: str) -> object:
        # Python asks for a private module here before it imports that.
        is_public = name in ("__all__", "__version__") or not name.startswith("_")
        if is_public and name in _load():
            return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(_load())
