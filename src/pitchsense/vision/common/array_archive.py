"""A reader for NumPy archives (.npz) that validates each declared size before it allocates memory."""

import io
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

from numpy.lib import format as npy

from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import translate_errors

_MAX_BYTES = 64 << 20
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
# zipfile raises RuntimeError for encryption. NumPy parses a header as Python source.
_LIBRARY_ERRORS = zipfile.BadZipFile, zlib.error, RuntimeError, SyntaxError, TokenError, TypeError, OverflowError


def read_arrays(path: Path) -> dict[str, AnyArray]:
    """Return the arrays by name. Raises InputError; never unpickles."""
    with translate_errors(path, *_LIBRARY_ERRORS), zipfile.ZipFile(path) as archive:
        if (total_bytes := sum(entry.file_size for entry in archive.infolist())) > _MAX_BYTES:
            raise ValueError(f"holds {total_bytes} bytes, more than the limit of {_MAX_BYTES} bytes")
        return {entry.filename.removesuffix(".npy"): _read_array(archive, entry) for entry in archive.infolist()}


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> AnyArray:
    name = entry.filename
    # zipfile limits the decompressed size only for these two methods.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has the compression method {entry.compress_type}; expected stored or deflated")
    with archive.open(entry) as file:
        data = file.read(entry.file_size)
    stream = io.BytesIO(data)
    if (version := npy.read_magic(stream)) not in _HEADER_READERS:
        raise ValueError(f"{name} has the unknown .npy version {version}")
    shape, _, dtype = _HEADER_READERS[version](stream)
    if dtype.kind not in "biufU" or not dtype.itemsize:
        raise ValueError(f"{name} has the dtype {dtype}; only numbers and text are read, and nothing is unpickled")
    # NumPy allocates the declared shape before it reads any data.
    declared_bytes, stored_bytes = math.prod(shape) * dtype.itemsize, len(data) - stream.tell()
    if declared_bytes != stored_bytes:
        raise ValueError(f"{name} declares the shape {shape}, or {declared_bytes} bytes, but holds {stored_bytes}")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
