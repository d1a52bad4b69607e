"""Encoding and decoding of the team packet. docs/formats.md has its layout."""

import hmac
import struct
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HEADING, NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import POINT_SIZE
from pitchsense.geometry.pose2 import wrap_angle
from pitchsense.team.link.point_codec import POINT_BYTES, pack_points, unpack_points
from pitchsense.team.link.status_codec import STATUS_BYTES, decode_status, encode_status
from pitchsense.types.detections import DETECTION_ROW_SIZE
from pitchsense.types.estimates import PoseState
from pitchsense.types.team import ReceivedReport, TeamReport

MAX_PACKET_BYTES = 512
MAX_ACKNOWLEDGEMENTS, MAX_BALLS = 3, 3
SESSION_ID_COUNT = LAG_MODULUS_MS = 2**16
NS_PER_MS = 1_000_000
INVALID_SIGNATURE_KEY = "invalid_packet_signature"  # Of the InvalidReadingError.

_MAGIC, _VERSION = b"PS", 3
_FIRST_RELEASE_VERSION = 2  # It has no status, and a packet count in the bytes of `first_to_ball` and its term.
_FIXED_PART = struct.Struct("<2sBBBHIiBBBBBBBBh")
_ACKNOWLEDGEMENT, _FIELD_OF_VIEW = struct.Struct("<BHH"), struct.Struct("<7h")
_SIGNATURE_BYTES = 8
# Of the flags.
_STATE_MASK, _IS_LOCALIZED, _HAS_FIELD_OF_VIEW, _IS_SIGNED, _HAS_FIELD_MISMATCH, _IS_FALLEN = 3, 4, 8, 16, 32, 64
_HEADING_STEPS_PER_RAD, _LOG_ODDS_STEPS = 10_000, 10
_FIELD_OF_VIEW_STEPS, _MAX_FIELD_OF_VIEW_VALUE = 1000, 32.0  # Millimetres and milliradians, within 16 bits.


class Acknowledgement(NamedTuple):
    """Proof that the sender has received a teammate's packet, with half of a round-trip measurement."""

    player: int
    session_id: int
    lag_ms: int  # Arrival time minus stamp, across the two clocks, modulo LAG_MODULUS_MS.


class PacketHeader(NamedTuple):
    """The content of a packet other than the report."""

    team: int
    session_id: int  # Drawn at random at each start of the sender, when its clock and sequence numbers restart.
    sequence: int
    session_time_ns: int  # The report's stamp, from that start.
    acknowledgements: tuple[Acknowledgement, ...] = ()
    message: bytes = b""


class _FixedPart(NamedTuple):
    """The fields of _FIXED_PART, as they are on the wire."""

    magic: bytes
    version: int
    team: int
    player: int
    session_id: int
    sequence: int
    session_time_ms: int
    first_to_ball: int
    first_to_ball_term: int
    flags: int
    pose_epoch: int
    side_log_odds: int
    packed_counts: int  # Balls in the low four bits, acknowledgements in the high four.
    robot_count: int
    message_bytes: int
    heading: int


def encode_packet(header: PacketHeader, report: TeamReport, max_bytes: int, key: bytes) -> bytes:
    """Return the packet, signed if there is a `key`.

    To fit in `max_bytes`, it omits the field of view and then the last robots.
    """
    trailer = b"".join(_ACKNOWLEDGEMENT.pack(*each) for each in header.acknowledgements) + header.message
    trailer += encode_status(report.velocity, report.time_to_ball_s)
    free_bytes = max_bytes - _FIXED_PART.size - POINT_BYTES - len(trailer) - (_SIGNATURE_BYTES if key else 0)
    balls = report.balls[: min(MAX_BALLS, free_bytes // POINT_BYTES)]
    robots = report.robots[: free_bytes // POINT_BYTES - len(balls)]
    free_bytes -= POINT_BYTES * (len(balls) + len(robots))
    flags = report.state | _IS_LOCALIZED * report.is_localized | _IS_SIGNED * bool(key)
    flags |= _HAS_FIELD_MISMATCH * report.has_field_mismatch | _IS_FALLEN * report.fallen
    # Teammates count an unlisted object in the field of view as a missed detection, so that needs complete lists.
    is_complete = (len(balls), len(robots)) == (len(report.balls), len(report.robots))
    if report.field_of_view[FOV_FAR] and is_complete and _FIELD_OF_VIEW.size <= free_bytes:
        trailer = _encode_field_of_view(report.field_of_view) + trailer
        flags |= _HAS_FIELD_OF_VIEW
    fixed = _FixedPart(
        magic=_MAGIC,
        version=_VERSION,
        team=header.team,
        player=report.player,
        session_id=header.session_id,
        sequence=header.sequence,
        session_time_ms=header.session_time_ns // NS_PER_MS,
        first_to_ball=report.first_to_ball,
        first_to_ball_term=report.first_to_ball_term,
        flags=flags,
        pose_epoch=report.pose_epoch & 0xFF,
        side_log_odds=min(max(round(_LOG_ODDS_STEPS * report.side_log_odds), 0), 0xFF),
        packed_counts=len(balls) | len(header.acknowledgements) << 4,
        robot_count=len(robots),
        message_bytes=len(header.message),
        heading=round(_HEADING_STEPS_PER_RAD * wrap_angle(report.heading_rad)),
    )
    content = _FIXED_PART.pack(*fixed) + _encode_points(report.position, balls, robots) + trailer
    return content + _compute_signature(key, content) if key else content


def decode_packet(payload: bytes, team: int, key: bytes) -> tuple[PacketHeader, ReceivedReport]:
    """Return the content, with the report stamped in the sender's session time.

    Raises InvalidReadingError for anything but a complete packet of `team`, which is signed if there is a `key`.
    """
    fixed = _decode_fixed_part(payload, team)
    if key or fixed.flags & _IS_SIGNED:
        payload, signature = payload[:-_SIGNATURE_BYTES], payload[-_SIGNATURE_BYTES:]
        if not (key and hmac.compare_digest(signature, _compute_signature(key, payload))):
            raise InvalidReadingError(INVALID_SIGNATURE_KEY, "the packet's signature does not match team.key")
    first_robot, acknowledgement_count = 1 + (fixed.packed_counts & 0xF), fixed.packed_counts >> 4
    has_field_of_view = fixed.flags & _HAS_FIELD_OF_VIEW
    points_end = _FIXED_PART.size + POINT_BYTES * (first_robot + fixed.robot_count)
    acknowledgements_start = points_end + (_FIELD_OF_VIEW.size if has_field_of_view else 0)
    message_start = acknowledgements_start + _ACKNOWLEDGEMENT.size * acknowledgement_count
    message_end = message_start + fixed.message_bytes
    expected_bytes = message_end + (STATUS_BYTES if fixed.version == _VERSION else 0)
    if len(payload) != expected_bytes or fixed.player == 0:
        raise InvalidReadingError(
            "malformed_packet",
            f"expected {expected_bytes} bytes and a player above 0, got {len(payload)} bytes and player {fixed.player}",
        )
    points = _decode_points(payload[_FIXED_PART.size : points_end])
    field_of_view = NO_FIELD_OF_VIEW
    if has_field_of_view:
        field_of_view = np.array(_FIELD_OF_VIEW.unpack_from(payload, points_end)) / _FIELD_OF_VIEW_STEPS
    report = ReceivedReport(
        stamp_ns=fixed.session_time_ms * NS_PER_MS,
        player=fixed.player,
        state=PoseState(fixed.flags & _STATE_MASK),
        heading_rad=fixed.heading / _HEADING_STEPS_PER_RAD,
        position=points[0, :POINT_SIZE],
        field_of_view=field_of_view,
        balls=points[1:first_robot],
        robots=points[first_robot:],
        is_localized=bool(fixed.flags & _IS_LOCALIZED),
        side_log_odds=fixed.side_log_odds / _LOG_ODDS_STEPS,
        pose_epoch=fixed.pose_epoch,
        has_field_mismatch=bool(fixed.flags & _HAS_FIELD_MISMATCH),
    )
    if fixed.version == _VERSION:
        velocity, time_to_ball_s = decode_status(payload[message_end:])
        report = replace(
            report,
            velocity=velocity,
            fallen=bool(fixed.flags & _IS_FALLEN),
            time_to_ball_s=time_to_ball_s,
            first_to_ball=fixed.first_to_ball,
            first_to_ball_term=fixed.first_to_ball_term,
        )
    acknowledgements = _ACKNOWLEDGEMENT.iter_unpack(payload[acknowledgements_start:message_start])
    header = PacketHeader(
        team,
        fixed.session_id,
        fixed.sequence,
        report.stamp_ns,
        tuple(map(Acknowledgement._make, acknowledgements)),
        payload[message_start:message_end],
    )
    return header, report


def _decode_fixed_part(payload: bytes, team: int) -> _FixedPart:
    if not _FIXED_PART.size <= len(payload) <= MAX_PACKET_BYTES or not payload.startswith(_MAGIC):
        raise InvalidReadingError(
            "unknown_packet_format",
            f"not a pitchsense packet: {len(payload)} bytes, starting {payload[: len(_MAGIC)]!r}",
        )
    fixed = _FixedPart._make(_FIXED_PART.unpack_from(payload))
    if fixed.version not in (_FIRST_RELEASE_VERSION, _VERSION):
        raise InvalidReadingError(
            "unsupported_packet_version",
            f"expected version {_FIRST_RELEASE_VERSION} or {_VERSION}, got {fixed.version}",
        )
    if fixed.team != team:
        raise InvalidReadingError("packet_of_other_team", f"expected team.id {team}, got {fixed.team}")
    return fixed


def _compute_signature(key: bytes, content: bytes) -> bytes:
    return hmac.digest(key, content, "sha256")[:_SIGNATURE_BYTES]


def _encode_field_of_view(field_of_view: Float64Array) -> bytes:
    values = field_of_view.tolist()
    values[FOV_HEADING] = wrap_angle(values[FOV_HEADING])
    clipped = (min(max(value, -_MAX_FIELD_OF_VIEW_VALUE), _MAX_FIELD_OF_VIEW_VALUE) for value in values)
    return _FIELD_OF_VIEW.pack(*(round(_FIELD_OF_VIEW_STEPS * value) for value in clipped))


def _encode_points(position: Float64Array, balls: Float64Array, robots: Float64Array) -> bytes:
    first_robot = 1 + len(balls)
    points = np.zeros((first_robot + len(robots), DETECTION_ROW_SIZE))
    points[0, :POINT_SIZE], points[1:first_robot], points[first_robot:] = position, balls, robots
    packed = np.empty((len(points), POINT_BYTES), np.uint8)
    pack_points(points, packed)
    return packed.tobytes()


def _decode_points(data: bytes) -> Float64Array:
    packed = np.frombuffer(bytearray(data), np.uint8).reshape(-1, POINT_BYTES)
    points = np.empty((len(packed), DETECTION_ROW_SIZE))
    unpack_points(packed, points)
    return points
