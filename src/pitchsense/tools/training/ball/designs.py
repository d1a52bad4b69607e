"""Generated ball designs: random albedo functions on the unit sphere.

A design is a base tone with up to four layers: a motif that repeats at the vertices of a regular polyhedron (patches,
triangles, stars, rings or propellers), the seams between those vertices' panels, curved stripes or blotches, and small
logos. A gray tone stands for any color of that brightness. All probabilities and ranges were chosen by hand.
"""

import math
from functools import cache
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from pitchsense.tools.training.ball.batch_random import BatchRandom

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_MAX_VERTEX_COUNT, _LOGO_COUNT, _WAVE_COUNT = 20, 5, 4
_EDGE_WIDTH_RAD = 0.08  # About one pixel of a stored patch, for antialiasing.
_WHITE_BASE_PROBABILITY, _PLAIN_PROBABILITY = 0.8, 0.08


def render_designs(normals: Tensor, random: BatchRandom) -> Tensor:
    """Return the albedo (N, 1, H, W), from 0 to 1, of N random designs at the unit vectors `normals` (3, H, W)."""
    rotations = _sample_frames(functional.normalize(random.sample_normal(shape=(1, 3)), dim=-1), random)
    points = _compute_dot_products(torch.cat(rotations, dim=1), normals.expand(random.count, -1, -1, -1))
    warp = _compute_dot_products(random.sample_normal(2.0, (3, 3)), points) + random.sample_normal(3.0, (3, 1, 1))
    points = points + warp.sin() * random.sample_uniform(0, 0.25) * random.sample_mask(0.4)
    points = points * points.square().sum(dim=1, keepdim=True).rsqrt()

    base = torch.where(random.sample_mask(_WHITE_BASE_PROBABILITY), 1.0, random.sample_uniform(0.15, 0.9))
    is_patterned = ~random.sample_mask(_PLAIN_PROBABILITY)
    graphics = (_sum_waves(points, 9.0, random) * 3).sigmoid()  # Fine print, which interrupts the other layers.
    motif, seams, tone_offsets = _render_motifs(points, random)
    layers = (
        (motif * (1 - graphics * random.sample_uniform() * random.sample_mask(0.4)), tone_offsets, 0.75),
        (_render_stripes(points, random) * (1 - graphics * random.sample_mask(0.3)), 0.0, 0.4),
        (_render_logos(points, random) * (1 - graphics * random.sample_uniform()), 0.0, 0.5),
        (seams, 0.0, 0.35),
    )
    albedo = base
    for coverage, tone_offset, probability in layers:
        tone = (random.sample_uniform(0.15, 0.9).square() + tone_offset).clamp(0.02, 1)
        tone = torch.where(random.sample_mask(0.5) & (base < 0.6), 1 - tone, tone)
        albedo = torch.lerp(albedo, tone, coverage * (random.sample_mask(probability) & is_patterned))
    return albedo


def _compute_dot_products(vectors: Tensor, points: Tensor) -> Tensor:
    """Return the dot products (N, K, H, W) of `vectors` (N, K, 3) with `points` (N, 3, H, W)."""
    return torch.unflatten(vectors @ points.flatten(2), 2, points.shape[2:])


def _sample_frames(axes: Tensor, random: BatchRandom) -> tuple[Tensor, Tensor, Tensor]:
    """Complete each unit vector of `axes` (N, K, 3) to a random orthonormal basis."""
    tangents = functional.normalize(axes.cross(random.sample_normal(shape=axes.shape[1:]), dim=-1), dim=-1)
    return axes, tangents, axes.cross(tangents, dim=-1)


def _compute_coverage(signed_distances_rad: Tensor) -> Tensor:
    return (0.5 + signed_distances_rad / _EDGE_WIDTH_RAD).clamp(0, 1)


@cache
def _build_polyhedra(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return each regular polyhedron's vertices, repeated to _MAX_VERTEX_COUNT, and the angular radius of a panel."""

    def permute_cyclically(y: float, z: float) -> list[tuple[float, ...]]:
        signed = {(0.0, y * y_sign, z * z_sign) for y_sign, z_sign in product((-1, 1), repeat=2)}
        return [vertex[shift:] + vertex[:shift] for vertex in sorted(signed) for shift in range(3)]

    cube: list[tuple[float, ...]] = list(product((-1.0, 1.0), repeat=3))
    tetrahedron = [vertex for vertex in cube if math.prod(vertex) > 0]
    dodecahedron = cube + permute_cyclically(1 / _GOLDEN_RATIO, _GOLDEN_RATIO)
    polyhedra = tetrahedron, permute_cyclically(0, 1), cube, permute_cyclically(1, _GOLDEN_RATIO), dodecahedron
    vertices = torch.tensor([(each * _MAX_VERTEX_COUNT)[:_MAX_VERTEX_COUNT] for each in polyhedra], device=device)
    panel_radii_rad = torch.tensor([math.acos(1 - 2 / len(each)) for each in polyhedra], device=device)
    return functional.normalize(vertices, dim=-1), panel_radii_rad


def _render_motifs(points: Tensor, random: BatchRandom) -> tuple[Tensor, Tensor, Tensor]:
    """Return the coverage of the motifs and of the seams, and a tone offset that is constant in each panel."""
    all_vertices, all_radii_rad = _build_polyhedra(points.device)
    polyhedra = random.sample_indices(len(all_vertices))
    vertices, tangents, bitangents = _sample_frames(all_vertices[polyhedra], random)
    cosines = _compute_dot_products(vertices, points)
    nearest_cosines, panels = cosines.max(dim=1, keepdim=True)
    second_cosines = cosines.masked_fill_(cosines >= nearest_cosines - 1e-6, -1).amax(dim=1, keepdim=True)
    seams = _compute_coverage(random.sample_uniform(-0.02, 0.05) - (nearest_cosines - second_cosines))

    # Polar coordinates around the nearest vertex.
    radii_rad, panel_radius_rad = nearest_cosines.clamp(max=1).acos(), all_radii_rad[polyhedra].view(-1, 1, 1, 1)
    azimuths = torch.atan2(*(_compute_dot_products(axes, points).gather(1, panels) for axes in (tangents, bitangents)))
    azimuths = azimuths + random.sample_normal(1.5) * random.sample_mask(0.5) * radii_rad / panel_radius_rad
    lobes = (random.sample_uniform(2, 6).floor() * azimuths).cos() * random.sample_uniform(0.2, 0.95).square()
    depths_rad = panel_radius_rad * random.sample_uniform(0.3, 0.8) * (1 + lobes) - radii_rad
    ring_widths_rad = torch.where(random.sample_mask(0.35), random.sample_uniform(0.08, 0.35), math.pi)
    motifs = _compute_coverage(torch.minimum(depths_rad, ring_widths_rad - depths_rad))
    tone_offsets = random.sample_normal(0.15, (_MAX_VERTEX_COUNT,)).gather(1, panels.flatten(1)).view_as(panels)
    return motifs, seams, tone_offsets * random.sample_mask(0.5)


def _sum_waves(points: Tensor, frequency: float | Tensor, random: BatchRandom) -> Tensor:
    """Return smooth noise of unit variance."""
    phases = _compute_dot_products(random.sample_normal(shape=(_WAVE_COUNT, 3)), points) * frequency
    waves = (phases + random.sample_normal(3.0, (_WAVE_COUNT, 1, 1))).sin()
    return waves.sum(dim=1, keepdim=True) * math.sqrt(2 / _WAVE_COUNT)


def _render_stripes(points: Tensor, random: BatchRandom) -> Tensor:
    """Return the coverage of stripes of varying width along a level set of noise, or of blotches above it."""
    frequency = random.sample_log_uniform(1.2, 4.5)
    distances_rad = (_sum_waves(points, frequency, random) - random.sample_uniform(0, 1)) / frequency
    half_widths_rad = random.sample_uniform(0.03, 0.2) * (1 + 0.7 * _sum_waves(points, 2.0, random))
    return _compute_coverage(torch.where(random.sample_mask(0.7), half_widths_rad - distances_rad.abs(), distances_rad))


def _render_logos(points: Tensor, random: BatchRandom) -> Tensor:
    centers = functional.normalize(random.sample_normal(shape=(_LOGO_COUNT, 3)), dim=-1)
    distances_rad = _compute_dot_products(centers, points).amax(dim=1, keepdim=True).clamp(max=1).acos()
    return _compute_coverage(random.sample_uniform(0.1, 0.35) - distances_rad)
