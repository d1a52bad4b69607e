"""Topic names and message types. A name without a leading slash is relative to the robot's namespace."""

from typing import Literal, NamedTuple

from pitchsense.types.estimates import BallBelief, OpponentTracks, PoseBelief, PoseModes, PoseReset, SideDecision, World
from pitchsense.types.percepts import BallCandidates, BallPercepts, FieldPercepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import LocalMessage, LocalReport, ReceivedMessage, ReceivedReport, TrustedReport


class TopicSpec(NamedTuple):
    name: str
    message: str  # The name of its type in msg/.
    frame: Literal["camera", "base", "map"]  # The coordinate frame in its header.


# The topics whose message types this package defines.
TOPICS: dict[type[Stamped], TopicSpec] = {
    BallCandidates: TopicSpec("ball_candidates", "BallCandidates", "camera"),
    BallPercepts: TopicSpec("ball_percepts", "BallPercepts", "base"),
    FieldPercepts: TopicSpec("field_percepts", "FieldPercepts", "base"),
    PoseBelief: TopicSpec("pose_belief", "PoseBelief", "map"),
    PoseModes: TopicSpec("pose_modes", "PoseModes", "map"),
    PoseReset: TopicSpec("pose_reset", "PoseReset", "map"),
    BallBelief: TopicSpec("ball_belief", "BallBelief", "map"),
    OpponentTracks: TopicSpec("opponent_tracks", "OpponentTracks", "map"),
    LocalReport: TopicSpec("team/own_report", "TeamReport", "map"),
    ReceivedReport: TopicSpec("team/heard_reports", "TeamReport", "map"),
    TrustedReport: TopicSpec("team/trusted_reports", "TeamReport", "map"),
    SideDecision: TopicSpec("team/side_verdict", "SideVerdict", "map"),
    LocalMessage: TopicSpec("team/own_message", "TeamMessage", "map"),
    ReceivedMessage: TopicSpec("team/heard_messages", "TeamMessage", "map"),
    RefereeState: TopicSpec("referee", "RefereeState", "map"),
    World: TopicSpec("world", "World", "map"),
}

# The topics of standard message types. Parameters can replace the first three.
IMAGE_TOPIC = "camera/image_raw"
CAMERA_INFO_TOPIC = "camera/camera_info"
ODOMETRY_TOPIC = "odom"
INITIAL_POSE_TOPIC = "initialpose"
EXTERNAL_POSE_TOPIC = "external_pose"
FALL_STATE_TOPIC = "fallen"
POSE_TOPIC = "pose"
MARKERS_TOPIC = "markers"
DEBUG_IMAGE_TOPIC = "~/debug_image"  # Relative to the node.
TF_TOPIC = "/tf"
TF_STATIC_TOPIC = "/tf_static"
DIAGNOSTICS_TOPIC = "/diagnostics"
