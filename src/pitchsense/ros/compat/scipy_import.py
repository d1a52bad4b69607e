"""Keeps numba from importing SciPy into a node.

If SciPy is installed, as with the extra `lab`, numba imports it although no kernel needs it. That costs 40 MB in
each process. Remove this module when numba imports SciPy only for kernels that need it.
"""

import sys


def block_scipy_import() -> None:
    """Make every later `import scipy` in this process raise ModuleNotFoundError. Call it before importing numba."""
    sys.modules["scipy"] = None  # type: ignore[assignment]
