"""Array types, and the settings that all compiled kernels share."""

import functools
import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
EPSILON = float(np.finfo(float).eps)
LOG_2PI = math.log(2 * math.pi)
# An unsigned index spares numba its test for negative ones, which blocks vector instructions.
U: Any = np.uint64

# numba checks only a kernel's own file, and would miss an edit to one that it calls. So the
# cache is keyed on every file with a @kernel or an @inlined function, this one included.
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_COMPILED = b"".join(text for text in _SOURCES if b"@kernel" in text or b"@inlined" in text)
_EDITION = hashlib.sha256(_COMPILED).hexdigest()[:10]


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use, and cache on disk if some folder is writable.

    Without fastmath every processor rounds alike, so a simulated choice does not depend on it.
    """

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except SystemError as error:
            # Ctrl-C arrives while numba hands back the result, and is reported as its own fault.
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    function.__qualname__ += f"_{_EDITION}"
    compiled: Any = numba.njit(error_model="numpy", nogil=True)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    # With this attribute, other kernels call the compiled function and skip the wrapper.
    vars(call)["_numba_type_"] = numba.typeof(compiled)
    return cast(Function, call)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """Compile into each calling kernel. This spares a call, and lets one take a function."""
    return cast(Function, numba.njit(inline="always")(function))
