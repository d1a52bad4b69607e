import numpy as np
import pytest

from pitchsense.tools.simulation.figures.people import sample_person_build
from pitchsense.tools.simulation.figures.poses import FALLEN_POSTURES, sample_joint_angles
from pitchsense.tools.simulation.figures.robots import STYLE_WEIGHTS, sample_robot_build
from pitchsense.tools.simulation.figures.skeleton import LINK_COUNT, pose_figure
from pitchsense.tools.simulation.rendering.solid_raycast import measure_hit_distances
from pitchsense.tools.simulation.rendering.solids import (
    BOX,
    CYLINDER,
    ELLIPSOID,
    SOLID_CENTER,
    Material,
    make_solid,
    make_tapered_shape,
    stack_solids,
)


def measure_vertical_extent_m(figure):
    """Return the lowest and highest z of a figure at the origin, by ray casting from 100 m along x and y."""
    lateral, z = (grid.ravel() for grid in np.mgrid[-0.3:0.3:0.02, -0.1:2.1:0.01])
    rays = np.column_stack((np.full_like(z, 100), lateral, z))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    hit_z = z[np.isfinite(measure_hit_distances(figure.solids, np.array([-100.0, 0, 0]), rays))]
    return hit_z.min(), hit_z.max()


@pytest.mark.parametrize(
    ("shape", "expected_m"), [(BOX, 4.0), (CYLINDER, 4.2), (ELLIPSOID, 4.2), (make_tapered_shape(1, 1, 0), 4.2)]
)
def test_ray_hits_solid_at_analytic_distance(shape, expected_m):
    solids = stack_solids([make_solid(shape, (5, 0.6, 0), (1, 1, 1), Material((0, 0, 0)))])
    rays = np.array([(1.0, 0, 0), (-1, 0, 0), (0, 1, 0)])
    assert measure_hit_distances(solids, np.zeros(3), rays) == pytest.approx([expected_m, np.inf, np.inf])


@pytest.mark.parametrize("style", [*STYLE_WEIGHTS, "person"])
def test_upright_figure_spans_ground_to_its_height(style, rng):
    build = sample_person_build(rng) if style == "person" else sample_robot_build(rng, style)
    figure = pose_figure(build, np.zeros((LINK_COUNT, 3)), 0j, 0.0)
    assert measure_vertical_extent_m(figure) == pytest.approx((0, build.height_m), abs=0.04)


@pytest.mark.parametrize("posture", FALLEN_POSTURES)
def test_fallen_robot_lies_near_ground(posture, rng):
    for _ in range(10):
        build = sample_robot_build(rng, height_m=1.0)
        _, _, z = pose_figure(build, sample_joint_angles(build, posture, rng), 0j, 0.0).solids[:, SOLID_CENTER].T
        assert z.min() > 0
        assert np.median(z) < 0.35
