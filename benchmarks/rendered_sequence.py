"""One robot's images of a simulated match, at a camera's frame rate instead of the simulator's step rate."""

from collections.abc import Iterator
from itertools import pairwise

from scipy.linalg import polar

from pitchsense.geometry.transform3 import interpolate_transforms
from pitchsense.tools.simulation.match import interpolate_states
from pitchsense.tools.simulation.simulator import RenderedFrame, Simulation

FRAMES_PER_STEP = 3  # 30 Hz.


def render_sequence(simulation: Simulation, player: int) -> Iterator[RenderedFrame]:
    for (_, [first]), (_, [second]) in pairwise(simulation.generate_exposures([player])):
        step_ns = second.stamp_ns - first.stamp_ns
        for index in range(FRAMES_PER_STEP):
            fraction = index / FRAMES_PER_STEP
            state, elapsed_ns = interpolate_states(first.state, second.state, fraction), round(fraction * step_ns)
            field_from_camera = (1 - fraction) * first.field_from_camera + fraction * second.field_from_camera
            field_from_camera[:3, :3], _ = polar(field_from_camera[:3, :3])
            transforms = first.robot_from_camera, second.robot_from_camera
            exposure = first._replace(
                stamp_ns=first.stamp_ns + elapsed_ns,
                state=state,
                viewer=state.players[player - 1],
                field_from_camera=field_from_camera,
                robot_from_camera=interpolate_transforms(*transforms, elapsed_ns, step_ns),
                odom_from_robot=first.odom_from_robot.interpolate_to(second.odom_from_robot, fraction),
            )
            yield simulation.render_frame(exposure)
