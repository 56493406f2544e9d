"""The package's public names."""

import builtins as _builtins

from . import _operators
from ._core import (
    CacheMissError,
    DeviceError,
    ShapeError,
    ShapejitWarning,
    __version__,
    set_deterministic,
    set_num_threads,
    stats,
    synchronize,
)
from ._inference import Inference, TensorType, infer
from ._jit import Jitted, jit
from ._operators import *  # noqa: F403
from ._profile import Profile, ProfileStep
from ._sizes import Size, max_size, min_size
from ._stand_in import StandIn
from ._trace import constant

__all__ = [
    "CacheMissError",
    "DeviceError",
    "Inference",
    "Jitted",
    "Profile",
    "ProfileStep",
    "ShapeError",
    "ShapejitWarning",
    "Size",
    "StandIn",
    "TensorType",
    "__version__",
    "constant",
    "infer",
    "jit",
    "max_size",
    "min_size",
    "set_deterministic",
    "set_num_threads",
    "stats",
    "synchronize",
]
__all__ += _operators.__all__
# `from shapejit import *` must not replace sum, max, slice and the like.
__all__[:] = [name for name in __all__ if not hasattr(_builtins, name)]
