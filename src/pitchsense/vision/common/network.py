"""Inference of ONNX networks with ONNX Runtime, on one thread."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import InputError

# Only this variable stops the uploader and the device identifier. The library reads it when it initializes.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state

type ExecutionProviders = Sequence[str]  # By descending priority. Case and the suffix ExecutionProvider are optional.
type Shape = tuple[int | None, ...]  # None is a dimension of any size.

DEFAULT_PROVIDERS = ("CPU",)

_PROVIDER_SUFFIX = "ExecutionProvider"
_LOG_SEVERITY_FATAL = 4  # Lower severities print what the exceptions report anyway.
_MAX_INPUT_ELEMENTS = 3 * 4096**2
# The library's exceptions have no common base class.
_LIBRARY_ERRORS: tuple[type[Exception], ...] = (
    RuntimeError,
    *(each for each in vars(onnxruntime_pybind11_state).values() if type(each) is type and issubclass(each, Exception)),
)


class Signature(NamedTuple):
    """An example of the input that a caller passes to a network, and the shape of the first output for that input."""

    dtype: type[np.generic]
    input_shape: Shape  # None selects the size that the graph declares.
    output_shape: Shape


class Network:
    """An inference session of a graph with one input. Operators that no listed provider implements run on the CPU."""

    def __init__(self, onnx_bytes: bytes, providers: ExecutionProviders = DEFAULT_PROVIDERS) -> None:
        """Raises ValueError for an invalid graph, and InputError for an unavailable provider."""
        self.onnx_bytes, self.providers = onnx_bytes, tuple(providers)
        self._session = _create_session(onnx_bytes, resolve_providers(providers))
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or not inputs[0].type.startswith("tensor("):
            raise ValueError(f"the network must have one tensor input, got {[each.type for each in inputs]}")
        self._input_name: str = inputs[0].name
        self._output_names: list[str] = [each.name for each in self._session.get_outputs()]
        self.input_type: str = inputs[0].type  # Such as "tensor(float16)".
        self.input_shape: Shape = tuple(size if isinstance(size, int) else None for size in inputs[0].shape)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process creates its own session."""
        return Network, (self.onnx_bytes, self.providers)

    def run(self, values: AnyArray) -> AnyArray:
        """Return the first output."""
        output: AnyArray = self._session.run(self._output_names[:1], {self._input_name: values})[0]
        return output

    def run_all(self, values: AnyArray) -> list[AnyArray]:
        """Return every output, in the graph's order."""
        outputs: list[AnyArray] = self._session.run(self._output_names, {self._input_name: values})
        return outputs

    def warm_up(self, signature: Signature) -> list[AnyArray]:
        """Return the outputs for an input of zeros. Raises ValueError unless the network has `signature`.

        The first run allocates buffers and, with some providers, compiles kernels. Every loader therefore calls this.
        """
        expected_input = f"{np.dtype(signature.dtype)} {signature.input_shape}"
        mismatch = f"the network's input is {self.input_type} {self.input_shape}, expected {expected_input}"
        if len(self.input_shape) != len(signature.input_shape):
            raise ValueError(mismatch)
        shape = [size or declared or 0 for size, declared in zip(signature.input_shape, self.input_shape, strict=True)]
        if not (_has_shape(shape, self.input_shape) and 0 < np.prod(shape, dtype=float) <= _MAX_INPUT_ELEMENTS):
            raise ValueError(f"{mismatch} with at most {_MAX_INPUT_ELEMENTS} elements")
        try:
            outputs = self.run_all(np.zeros(shape, signature.dtype))
        except _LIBRARY_ERRORS as error:
            raise ValueError(f"the network fails on an input of {expected_input}: {error}") from error
        if not all(isinstance(output, np.ndarray) and output.dtype.kind in "biuf" for output in outputs):
            raise ValueError("the network's outputs must be numeric tensors")
        if not _has_shape(outputs[0].shape, signature.output_shape):
            raise ValueError(
                f"the network's output has the shape {outputs[0].shape}, expected {signature.output_shape}"
            )
        if not all(np.isfinite(output).all() for output in outputs):
            raise ValueError("the network's output contains NaN or inf")
        return outputs


def resolve_providers(providers: ExecutionProviders) -> list[str]:
    """Return ONNX Runtime's name for each of `providers`. Raises InputError if one is unavailable."""
    available = [name.removesuffix(_PROVIDER_SUFFIX) for name in onnxruntime.get_available_providers()]
    full_names = {name.casefold(): name + _PROVIDER_SUFFIX for name in available}
    resolved = []
    for name in providers:
        key = name.casefold().removesuffix(_PROVIDER_SUFFIX.casefold())
        if key not in full_names:
            raise InputError(
                f"execution provider {name}", f"is not available; the installed ONNX Runtime has {', '.join(available)}"
            )
        resolved.append(full_names[key])
    return list(dict.fromkeys(resolved))


def _create_session(onnx_bytes: bytes, provider_names: list[str]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _LOG_SEVERITY_FATAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # No file exists below this path, so a graph that refers to external data fails to load.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        session = onnxruntime.InferenceSession(
            onnx_bytes, options, provider_names, enable_fallback=False, read_config_from_model=False
        )
    except _LIBRARY_ERRORS as error:
        raise ValueError(f"not a valid, self-contained ONNX graph: {error}") from error
    for name in provider_names:
        if name not in session.get_providers():  # The library omits a provider whose shared libraries are missing.
            raise InputError(
                f"execution provider {name}", f"failed to start; the session has {', '.join(session.get_providers())}"
            )
    return session


def _has_shape(shape: Sequence[int], expected: Shape) -> bool:
    return len(shape) == len(expected) and all(each in (None, size) for size, each in zip(shape, expected, strict=True))
