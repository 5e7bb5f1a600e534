"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# All of fast-math but its assumption that NaN and infinity never occur.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` on first use, and keep the result on disk where a folder is writable."""
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # numba found nowhere to put its cache
        return numba.njit(**_OPTIONS, **options)(function)


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that sums, and that another loop calls.

    Unless it is inlined, the process that compiles it calls one copy and later processes another, which rounds apart.
    """
    return kernel(function, forceinline=True)
