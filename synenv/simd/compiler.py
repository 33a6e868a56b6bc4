"""Compiling kernels once, with a disk cache that cannot go stale."""

import hashlib
import logging
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from synenv.simd.helpers import HelperCompiler

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}

# Kernels allocate nothing, so they can do without Numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_HELPER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": HelperCompiler}
INLINE = {**_OPTIONS, **_HELPER, "forceinline": True}

_log = logging.getLogger("synenv")
_lock = threading.Lock()


class _Spent(threading.local):
    seconds = 0.0


_compiling = _Spent()


def running_time() -> float:
    """This thread's CPU seconds, less those it has spent compiling or loading kernels."""
    return time.thread_time() - _compiling.seconds


_register = cache(register_jitable(**INLINE))


def inlined(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Let kernels call `function`, at no cost. It stays an ordinary Python function."""
    _register(function)
    return function


def called(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """The same for a long function with several callers, which is then compiled only once."""
    register_jitable(**INLINE | {"forceinline": False})(function)
    return function


def numba_type(annotation: type) -> numba.types.Type:
    """Of a plain number, or of an annotation from `synenv.simd.types`."""
    return _SCALARS.get(annotation) or annotation.__metadata__[0]  # type: ignore[attr-defined]


@cache
def _source_digest() -> bytes:
    """Numba checks only a kernel's own file, and would miss a change to anything it calls."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, compiled: Dispatcher, title: str) -> None:
        self.compiled, self.title = compiled, title

    def on_start(self, happening: event.Event) -> None:
        if happening.data["dispatcher"] is self.compiled:
            _log.warning("synenv: compiling %s (a few seconds, only this once)", self.title)

    def on_end(self, happening: event.Event) -> None:
        pass


def _load_or_compile(compiled: Dispatcher, signature: tuple[numba.types.Type, ...]) -> None:
    try:
        compiled.compile(signature)
    except (EOFError, pickle.UnpicklingError):  # a cache file was cut short, as by a power cut
        compiled.recompile()  # empties the index
        compiled.compile(signature)


def _is_ours(function: Callable[..., object]) -> bool:
    """Whether `_source_digest` covers the functions and classes that `function` closes over."""
    parts = [cell.cell_contents for cell in function.__closure__ or ()]
    return all(part.__module__.startswith("synenv.") for part in filter(callable, parts))


def kernel(
    function: Callable[Parameters, Result], title: str, **records: np.dtype[np.void]
) -> Callable[Parameters, Result]:
    """`function` compiled for its annotations, or loaded from the cache. It releases the GIL.

    `title` must differ between closures of one function. Each closure and kind of CPU gets files
    of its own, because processes that add to one Numba index at once can swap their entries.
    `records` gives the dtype of each parameter that is an array of records.
    """
    if numba.config.DISABLE_JIT:
        raise ValueError("synenv's kernels run only when compiled: unset NUMBA_DISABLE_JIT")
    start = time.thread_time()
    signature = tuple(
        numba.from_dtype(records[name])[::1] if name in records else numba_type(annotation)
        for name, annotation in function.__annotations__.items()
        if name != "return"
    )
    cpu = cpu_target.target_context.codegen().magic_tuple()
    variant = hashlib.sha256(_source_digest() + f"{title}{signature}{cpu}".encode())
    function.__qualname__ = f"{function.__name__}_{variant.hexdigest()[:16]}"
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    if _is_ours(function):
        with suppress(RuntimeError):  # no folder is writable: compile at every start
            compiled.enable_caching()
    with _lock, event.install_listener("numba:compile", _Announcer(compiled, title)):
        try:
            _load_or_compile(compiled, signature)
        except OSError:  # a full disk loses the cache, but need not lose the run
            if not compiled.signatures:
                raise
    compiled.disable_compile()
    _compiling.seconds += time.thread_time() - start
    return cast(Callable[Parameters, Result], compiled)
