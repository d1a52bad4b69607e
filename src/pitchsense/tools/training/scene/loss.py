"""The scene network's loss. Each output is supervised only in the images whose data set labels it.

Boxes use task-aligned assignment (Feng et al., "TOOD: Task-aligned One-stage Object Detection", 2021) on one level: a
label's positives are the cells inside it with the largest s^alpha IoU^beta, for the predicted score s. Their target
score is that product, scaled so that its maximum is the best IoU. Their boxes get the generalized IoU loss.

A landmark's positives are the one to four nearest cells. They get the cross-entropy, so that a score is a probability,
and an L1 loss on the offset. The ring around them is ignored.

When a model is fine-tuned, its own earlier outputs are the targets of whatever is not labelled (Li and Hoiem, "Learning
without Forgetting", 2016). All constants were chosen by hand.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pitchsense.tools.training.scene.source_image import UNKNOWN_SUBCLASS, Labels
from pitchsense.vision.scene.layout import (
    BOX_UNIT_PX,
    CELL_PX,
    CROSS_CLASS,
    LANDMARK_CLASSES,
    MAX_LOG_DISTANCE,
    OBSTACLE_CLASSES,
    OUTPUT_DISTANCE,
    OUTPUT_FIELD,
    OUTPUT_LANDMARK,
    OUTPUT_OFFSET,
    OUTPUT_SUBCLASS,
)

type _Edges = tuple[Tensor, ...]  # Left, top, right and bottom. Separate tensors broadcast much faster than one.

_POSITIVE_CELL_COUNT, _ALPHA, _BETA = 8, 0.5, 4.0
_BOX_MARGIN_PX = 2.0  # So that a box which is narrower than a cell still contains a cell's center.
_POSITIVE_RADIUS_CELLS, _IGNORED_RADIUS_CELLS = 0.75, 1.2
_BOX_WEIGHT, _LANDMARK_WEIGHT, _OFFSET_WEIGHT, _SUBCLASS_WEIGHT, _FIELD_WEIGHT = 2.5, 0.8, 1.5, 0.3, 4.0
_DISTILLATION_WEIGHT = 0.2
_ESTIMATED_FIELD_WEIGHT = 0.1  # Without the boundary by color, the network takes a dark ceiling for carpet.
_EPSILON = 1e-9


def compute_loss(outputs: Tensor, labels: Labels[Tensor], is_inside: Tensor, initial_outputs: Tensor | None) -> Tensor:
    """`initial_outputs` are those of the model that is being fine-tuned, if there is one."""
    v, u = ((torch.arange(count, device=outputs.device) + 0.5) * CELL_PX for count in outputs.shape[1:3])
    centers = torch.stack(torch.meshgrid(u, v, indexing="xy"), -1).flatten(0, 1)
    outputs, is_inside = outputs.flatten(1, 2), is_inside.flatten(1)
    field_losses = _compute_cross_entropy(outputs[..., OUTPUT_FIELD], labels.field.flatten(1))
    field_weights = torch.where(labels.has_field_label, 1.0, _ESTIMATED_FIELD_WEIGHT * (initial_outputs is None))
    loss = _FIELD_WEIGHT * _compute_weighted_mean(field_losses, is_inside * field_weights)
    loss += _compute_obstacle_loss(outputs, labels, centers)
    loss += _LANDMARK_WEIGHT * _compute_landmark_loss(outputs, labels, centers)
    if initial_outputs is not None:
        loss += _DISTILLATION_WEIGHT * _compute_distillation_loss(outputs, initial_outputs.flatten(1, 2), labels)
    return loss


def _compute_cross_entropy(log_odds: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(log_odds, targets, reduction="none")


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def _compute_areas(boxes: _Edges) -> Tensor:
    left, top, right, bottom = boxes
    return (right - left).clamp(min=0) * (bottom - top).clamp(min=0)


def _intersect_boxes(boxes: _Edges, others: _Edges) -> _Edges:
    (left, top, right, bottom), (other_left, other_top, other_right, other_bottom) = boxes, others
    return left.maximum(other_left), top.maximum(other_top), right.minimum(other_right), bottom.minimum(other_bottom)


def _compute_iou(boxes: _Edges, others: _Edges) -> tuple[Tensor, Tensor]:
    """Return the intersection over union, and the area of the union."""
    intersections = _compute_areas(_intersect_boxes(boxes, others))
    unions = _compute_areas(boxes) + _compute_areas(others) - intersections + _EPSILON
    return intersections / unions, unions


def _split_edges(boxes: Tensor) -> _Edges:
    return boxes.movedim(-1, 0).contiguous().unbind()


def _compute_obstacle_loss(outputs: Tensor, labels: Labels[Tensor], centers: Tensor) -> Tensor:
    log_odds, class_count = outputs[..., :OUTPUT_DISTANCE], len(OBSTACLE_CLASSES)
    distances = BOX_UNIT_PX * outputs[..., OUTPUT_DISTANCE:OUTPUT_LANDMARK].clamp(max=MAX_LOG_DISTANCE).exp()
    before, after = distances.chunk(2, -1)
    boxes = torch.cat((centers - before, centers + after), -1)
    with torch.no_grad():  # The axes are images, labels and cells.
        left, top, right, bottom = label_edges = _split_edges(labels.boxes[:, :, None])
        u, v = _split_edges(centers)
        is_within = (u - left).minimum(right - u).minimum(v - top).minimum(bottom - v) > -_BOX_MARGIN_PX
        is_within &= _compute_areas(label_edges) > 0
        classes, is_label = (
            functional.one_hot(labels.box_classes, class_count).float(),
            labels.is_box_valid[..., None],
        )
        ious, _ = _compute_iou(label_edges, _split_edges(boxes[:, None]))
        alignments = (classes @ log_odds.sigmoid().mT) ** _ALPHA * ious**_BETA * (is_within & is_label)
        alignments *= alignments >= alignments.topk(_POSITIVE_CELL_COUNT).values[..., -1:]
        ious *= alignments > 0
        scores = alignments / alignments.amax(-1, keepdim=True).clamp(min=1e-30) * ious.amax(-1, keepdim=True)
        label_indices = ious.argmax(1, keepdim=True)
        scores = scores.gather(1, label_indices).mT
        targets = scores * classes.take_along_dim(label_indices.mT, 1)
        target_boxes = labels.boxes.take_along_dim(label_indices.mT, 1)
        is_ignored = (is_within & ~is_label).mT.float() @ classes > 0
        is_supervised = (labels.has_obstacle_labels[:, None] & ~is_ignored) | (scores > 0)

    ious, unions = _compute_iou(_split_edges(boxes), _split_edges(target_boxes))
    hull_areas = (
        _compute_areas(tuple(-edge for edge in _intersect_boxes(_split_edges(-boxes), _split_edges(-target_boxes))))
        + _EPSILON
    )
    box_losses = scores.squeeze(-1) * (2 - ious - unions / hull_areas)
    class_losses = _compute_cross_entropy(log_odds, targets) * is_supervised
    return (class_losses.sum() + _BOX_WEIGHT * box_losses.sum()) / scores.sum().clamp(min=len(outputs))


def _compute_landmark_loss(outputs: Tensor, labels: Labels[Tensor], centers: Tensor) -> Tensor:
    class_count = len(LANDMARK_CLASSES)
    with torch.no_grad():  # The axes are images, cells, and labels or classes.
        (label_u, label_v), (u, v) = _split_edges(labels.points[:, None]), _split_edges(centers[:, None])
        distances, is_label = (label_u - u).abs().maximum((label_v - v).abs()) / CELL_PX, labels.is_point_valid[:, None]
        nearest = [
            distances.masked_fill(~is_label | (labels.point_classes[:, None] != class_index), torch.inf).min(-1)
            for class_index in range(class_count)
        ]
        class_distances, label_indices = (torch.stack(each, -1) for each in zip(*nearest, strict=True))
        is_positive = class_distances < _POSITIVE_RADIUS_CELLS
        is_ignored = ((distances < _IGNORED_RADIUS_CELLS) & ~is_label).any(-1, keepdim=True)
        is_ignored = is_ignored | (class_distances < _IGNORED_RADIUS_CELLS)
        is_supervised = is_positive | (labels.has_landmark_labels[:, None] & ~is_ignored)
        target_offsets = (
            labels.points[:, None].take_along_dim(label_indices[..., None], 2) - centers[:, None]
        ) / CELL_PX
        subclasses = labels.point_subclasses.gather(1, label_indices[..., CROSS_CLASS])
        has_subclass = is_positive[..., CROSS_CLASS] & (subclasses != UNKNOWN_SUBCLASS)

    class_losses = _compute_cross_entropy(outputs[..., OUTPUT_LANDMARK:OUTPUT_OFFSET], is_positive.float())
    offset_losses = (outputs[..., OUTPUT_OFFSET:OUTPUT_SUBCLASS].view_as(target_offsets) - target_offsets).abs().sum(-1)
    subclass_logits = outputs[..., OUTPUT_SUBCLASS:OUTPUT_FIELD].mT
    subclass_losses = functional.cross_entropy(subclass_logits, subclasses.clamp(min=0), reduction="none")
    return (
        (class_losses * is_supervised).sum() / is_positive.sum().clamp(min=len(outputs))
        + _OFFSET_WEIGHT * _compute_weighted_mean(offset_losses, is_positive)
        + _SUBCLASS_WEIGHT * _compute_weighted_mean(subclass_losses, has_subclass)
    )


def _compute_distillation_loss(outputs: Tensor, initial_outputs: Tensor, labels: Labels[Tensor]) -> Tensor:
    """Return the deviation from `initial_outputs` for each image, summed over the cells, of the unlabelled classes."""
    targets = initial_outputs.sigmoid()
    cross_entropies, deviations = _compute_cross_entropy(outputs, targets), (outputs - initial_outputs).abs()
    is_obstacle_unlabelled, is_landmark_unlabelled = ~labels.has_obstacle_labels, ~labels.has_landmark_labels
    obstacles = targets[..., :OUTPUT_DISTANCE] * is_obstacle_unlabelled[:, None]
    landmarks = targets[..., OUTPUT_LANDMARK:OUTPUT_OFFSET] * is_landmark_unlabelled[:, None]
    losses = (
        cross_entropies[..., :OUTPUT_DISTANCE] * is_obstacle_unlabelled[:, None],
        cross_entropies[..., OUTPUT_LANDMARK:OUTPUT_OFFSET] * is_landmark_unlabelled[:, None],
        cross_entropies[..., OUTPUT_FIELD] * ~labels.has_field_label * _FIELD_WEIGHT / outputs.shape[1] ** 0.5,
        deviations[..., OUTPUT_DISTANCE:OUTPUT_LANDMARK] * obstacles.sum(-1, keepdim=True),
        deviations[..., OUTPUT_OFFSET:OUTPUT_SUBCLASS] * landmarks.repeat_interleave(2, -1),
        _SUBCLASS_WEIGHT * deviations[..., OUTPUT_SUBCLASS:OUTPUT_FIELD] * landmarks[..., CROSS_CLASS, None],
    )
    return torch.stack([each.sum() for each in losses]).sum() / len(outputs)
