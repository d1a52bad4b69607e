"""Reception of copies of the datagrams for one UDP port, without binding it. It needs Linux and CAP_NET_RAW.

Once a program has bound a port without SO_REUSEADDR no other can, and it fails itself if another came first. A raw
socket occupies no port, so it works beside such a program in either order of starting.
"""

import ctypes
import socket
import struct

_SO_ATTACH_FILTER = 26
_IP_HEADER_LENGTH_MASK, _IP_WORD_BYTES = 0xF, 4
_UDP_HEADER = struct.Struct("!2xH4x")  # Its destination port.
_DESTINATION_PORT_OFFSET = 2
MAX_HEADER_BYTES = _IP_HEADER_LENGTH_MASK * _IP_WORD_BYTES + _UDP_HEADER.size

# Classic BPF, as in linux/filter.h. An instruction is an opcode, the jumps if true and if false, and an operand.
_INSTRUCTION, _PROGRAM = struct.Struct("HBBI"), struct.Struct("HP")
_LOAD_IP_HEADER_LENGTH, _LOAD_HALF_WORD_AFTER_HEADER, _JUMP_IF_EQUAL, _RETURN_BYTE_COUNT = 0xB1, 0x48, 0x15, 0x06


def open_capture_socket(port: int) -> socket.socket:
    """Return a raw socket for which the kernel discards all other ports' datagrams. Raises PermissionError."""
    instructions = (
        (_LOAD_IP_HEADER_LENGTH, 0, 0, 0),
        (_LOAD_HALF_WORD_AFTER_HEADER, 0, 0, _DESTINATION_PORT_OFFSET),
        (_JUMP_IF_EQUAL, 0, 1, port),
        (_RETURN_BYTE_COUNT, 0, 0, 0xFFFF),
        (_RETURN_BYTE_COUNT, 0, 0, 0),
    )
    code = ctypes.create_string_buffer(b"".join(_INSTRUCTION.pack(*each) for each in instructions))
    capture = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
    capture.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, _PROGRAM.pack(len(instructions), ctypes.addressof(code)))
    return capture


def extract_payload(ip_packet: bytes, port: int) -> bytes | None:
    """Return None unless it is a datagram for `port`. Others may have been queued before the filter was attached."""
    datagram = ip_packet[(ip_packet[0] & _IP_HEADER_LENGTH_MASK) * _IP_WORD_BYTES :]
    if len(datagram) < _UDP_HEADER.size or _UDP_HEADER.unpack_from(datagram) != (port,):
        return None
    return datagram[_UDP_HEADER.size :]
