"""A disk cache of compiled kernels. It replaces numba's, which has three faults on a robot.

numba's cache checks only a kernel's own source file, so after an upgrade it runs outdated inline kernels. It fails on a
file that a power cut has corrupted, on a full disk and where no directory is writable. And it imports the whole
compiler in order to load a kernel.

This module holds the use of numba's private API, which is why pyproject.toml gives numba an upper version bound.
"""

import fcntl
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from pitchsense.common.atomic_write import write_file_atomically
from pitchsense.common.errors import InputError

PRIVATE_JIT_OPTIONS = {"no_cfunc_wrapper": True}  # No kernel is called through a C function pointer.

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A top-level import from this package. The groups are the module's path, and the imported names if there are any.
_IMPORT_PATTERN = re.compile(r"^(?:from|import) pitchsense\b([\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_GROUP_AND_OTHER_PERMISSIONS = 0o077


@cache
def _scan_source(path: Path) -> tuple[bytes, list[Path]]:
    """Return the SHA-256 of a source file, and the files of this package that it imports directly."""
    source = path.read_text("utf-8")
    candidates = []
    for module, names in _IMPORT_PATTERN.findall(source):
        base = _PACKAGE_DIRECTORY.joinpath(*module.split("."))
        if base.is_dir():
            candidates += [base / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
        else:
            candidates.append(base.with_suffix(".py"))
    return hashlib.sha256(source.encode()).digest(), [candidate for candidate in candidates if candidate.is_file()]


def _hash_dependencies(path: Path) -> dict[Path, bytes]:
    """Return the SHA-256 of a source file and of each file of this package that it imports, transitively."""
    hashes, pending = dict[Path, bytes](), [path]
    while pending:
        if (current := pending.pop()) not in hashes:
            hashes[current], imported = _scan_source(current)
            pending += imported
    return hashes


@cache
def compute_source_hash(path: Path) -> str:
    """Return a hash that changes with the source file and with any of its dependencies in this package."""
    return hashlib.sha256(b"".join(_hash_dependencies(path).values())).hexdigest()


def defer_kernels_outside_stage(stage_name: str) -> None:
    """Load cached kernels that this stage does not import on their first call. An empty `stage_name` defers them all.

    A single-stage node imports every stage, and calls this first. The stage `a_b` is in a module a_b.py or a/b.py.
    """
    patterns = {f"{stage_name}.py", f"{stage_name.replace('_', '/')}.py"}
    modules = [module for pattern in patterns for module in _PACKAGE_DIRECTORY.rglob(pattern)] if stage_name else []
    KernelCache.eager_sources = {path for module in modules for path in _hash_dependencies(module)}


def _iter_cache_directories() -> Iterator[Path]:
    """Yield the candidate directories in order of preference."""
    if configured := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(configured, "pitchsense")
    else:
        yield _PACKAGE_DIRECTORY / "__pycache__" / "kernels"
    with suppress(RuntimeError):  # A container's user may have no home directory.
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pitchsense")
    with suppress(OSError):
        private = Path(tempfile.gettempdir(), f"pitchsense-kernels-{os.getuid()}")
        private.mkdir(0o700, exist_ok=True)
        status = private.lstat()
        # Cache files are executed, so no other user may have access to the directory.
        if status.st_uid == os.getuid() and not status.st_mode & _GROUP_AND_OTHER_PERMISSIONS:
            yield private


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """The cache of one kernel, with a file for each CPU type.

    A file starts with a checksum over its content, the kernel's sources and the library versions. So a corrupt file and
    an outdated one are both a cache miss.
    """

    eager_sources: ClassVar[set[Path] | None] = None  # The files whose kernels load at import. None: all files.
    _deferred: ClassVar[list[KernelCache]] = []

    def __init__(self, dispatcher: Any, signature: str) -> None:
        self._signature = signature
        self._dispatcher, self._source = dispatcher, Path(dispatcher.py_func.__code__.co_filename)
        cpu_hash = hashlib.sha256(repr(dispatcher.targetctx.codegen().magic_tuple()).encode()).hexdigest()[:8]
        self._file_name = f"{dispatcher.__module__}.{dispatcher.__name__}.{cpu_hash}.nbc"
        versions = numba.__version__, np.__version__, sys.implementation.cache_tag, numba.config.BOUNDSCHECK
        self._cache_key = f"{compute_source_hash(self._source)} {versions}".encode()
        self._content = self._read_content()

    def attach_to_dispatcher(self) -> None:
        """Load or compile the kernel. Loading may be deferred to the first call; compiling never is.

        When several nodes start together, one compiles under a file lock and the others load its result.
        """
        self._dispatcher._cache = self
        if self._content and self.eager_sources is not None and self._source not in self.eager_sources:
            self._dispatcher._compile_for_args = self._load_kernel
            self._deferred.append(self)
            return
        with self._source.open("rb") as lock_file:
            if not self._content:
                while self._deferred:  # This kernel may call them.
                    self._deferred.pop()._load_kernel()
                with suppress(OSError):  # Some file systems do not support locks.
                    fcntl.flock(lock_file, fcntl.LOCK_EX)
                self._content = self._read_content()
            self._load_kernel()

    def _load_kernel(self, *_: object) -> Any:
        if not self._dispatcher.overloads:
            self._dispatcher.compile(self._signature)
            self._dispatcher.disable_compile()
        return self._dispatcher

    def load_overload(self, signature: str, context: Any) -> Any:
        """Called by numba before it compiles. Returns None on a cache miss."""
        content, self._content = self._content, b""
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(content)) if content else None

    def save_overload(self, signature: str, compile_result: Any) -> None:
        """Called by numba after it has compiled. Writes to the first writable directory, if there is one."""
        if compile_result.library.has_dynamic_globals:
            raise TypeError(f"{self._file_name} refers to a large global array by its address, so it cannot be cached")
        content = serialize.dumps(compile_result._reduce())
        for directory in _iter_cache_directories():
            with suppress(OSError, InputError):
                with write_file_atomically(directory / self._file_name) as staging:
                    staging.write_bytes(self._compute_checksum(content) + content)
                return

    def _compute_checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._cache_key + content).digest()

    def _read_content(self) -> bytes:
        """Return the content of the first file with a valid checksum, or no bytes."""
        for directory in _iter_cache_directories():
            with suppress(OSError):
                stored = (directory / self._file_name).read_bytes()
                checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == self._compute_checksum(content):
                    return content
        return b""
