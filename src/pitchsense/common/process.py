"""Process-wide state: the settings of native libraries, and the flag for a stop request."""

import ctypes
import os
import sys
import threading

from pitchsense.common.ros_environment import restart_without_sourced_ros

MAX_IMAGE_PIXELS = 4096 * 4096
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # The parameter numbers of mallopt, from malloc.h.
_MMAP_THRESHOLD_BYTES, _TRIM_THRESHOLD_BYTES = 32 << 20, 64 << 20
# The same settings for a child process.
MALLOC_VARIABLES = {
    "MALLOC_MMAP_THRESHOLD_": str(_MMAP_THRESHOLD_BYTES),
    "MALLOC_TRIM_THRESHOLD_": str(_TRIM_THRESHOLD_BYTES),
}
_LIBRARY_SETTINGS = {
    # On small matrices and images, additional threads only busy-wait.
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # An invalid file is reported once, by this package. A decompression bomb is rejected by its header.
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
    "OPENCV_LOG_LEVEL": "SILENT",
    "OPENCV_IO_MAX_IMAGE_PIXELS": str(MAX_IMAGE_PIXELS),
}

# A KeyboardInterrupt inside rclpy's C code surfaces as another exception, or not at all. So this flag records it.
stop_requested = threading.Event()


def prepare_process() -> None:
    """Configure the environment and the allocator. Call it before NumPy and OpenCV are imported."""
    restart_without_sourced_ros()
    for name, value in _LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
    # Keep freed memory in the process: each new page costs a page fault, and an image uses about a thousand.
    if sys.platform == "linux":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD_BYTES)
