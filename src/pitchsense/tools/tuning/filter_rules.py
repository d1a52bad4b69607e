"""Learns the observation filter's rules from a small decision tree for balls, and one for robots.

The tree (CART, entropy criterion) predicts from a detection's features whether it is a false positive. Each leaf whose
false-positive fraction exceeds the threshold becomes a rule: the conjunction of the conditions on its path.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from pitchsense.common.array_types import Float64Array
from pitchsense.tools.tuning.filter_examples import FEATURE_COLUMNS, LABEL_COLUMN, FilterExamples
from pitchsense.tracking.observation_filter import FEATURE_NAMES, Condition, Rule, format_rules

DEFAULT_IGNORE_THRESHOLD = 0.5
# Chosen by hand. Consecutive frames are strongly correlated, so a leaf needs many examples.
_MAX_LEAF_COUNT = 8
_MIN_LEAF_EXAMPLES, _MIN_LEAF_FRACTION = 40, 0.01
_ROOT_NODE = 0


class LearnedRule(NamedTuple):
    rule: Rule
    detection_fraction: float  # The fraction of all detections that the rule matches.
    false_positive_fraction: float  # Among the detections that it matches.


def learn_rules(
    examples: Sequence[FilterExamples], ignore_above: float = DEFAULT_IGNORE_THRESHOLD
) -> dict[str, list[LearnedRule]]:
    """Return, for "balls" and "robots", the rules whose false-positive fraction exceeds `ignore_above`."""
    return {
        category: _fit_rules(np.concatenate([recording[category] for recording in examples]), ignore_above)
        for category in examples[0]
    }


def convert_rules_to_parameters(rules_by_category: dict[str, list[LearnedRule]]) -> dict[str, str]:
    return {
        f"observation_filter.ignore_{category}": format_rules([learned.rule for learned in rules])
        for category, rules in rules_by_category.items()
    }


def _fit_rules(rows: Float64Array, ignore_above: float) -> list[LearnedRule]:
    if len(rows) < 2 * _MIN_LEAF_EXAMPLES:
        return []
    min_leaf_size = max(_MIN_LEAF_EXAMPLES, round(_MIN_LEAF_FRACTION * len(rows)))
    classifier = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=_MAX_LEAF_COUNT, min_samples_leaf=min_leaf_size, random_state=0
    )
    tree = classifier.fit(rows[:, FEATURE_COLUMNS], rows[:, LABEL_COLUMN]).tree_
    if classifier.n_classes_ == 1:
        return []
    # A rule without conditions would ignore every detection. It indicates wrong ground truth or wrong poses.
    return [learned for learned in _extract_rules(tree, _ROOT_NODE, (), ignore_above) if learned.rule]


def _extract_rules(tree: Any, node: int, path: Rule, ignore_above: float) -> Iterator[LearnedRule]:
    """Yield the rules of the subtree at `node`: a single one if all of its leaves are ignored."""
    # Of conditions on the same feature and side, the last on the path is the tightest.
    thresholds = {(feature, is_above): threshold for feature, is_above, threshold in path}
    conditions = tuple(Condition(*key, threshold) for key, threshold in sorted(thresholds.items()))
    detection_fraction = float(tree.n_node_samples[node] / tree.n_node_samples[_ROOT_NODE])
    [(_, false_positive_fraction)] = tree.value[node].tolist()
    node_rule = LearnedRule(conditions, detection_fraction, false_positive_fraction)
    if tree.children_left[node] < 0:  # A leaf.
        if false_positive_fraction > ignore_above:
            yield node_rule
        return
    feature, threshold = FEATURE_NAMES[tree.feature[node]], float(f"{tree.threshold[node]:.3g}")
    child_rules = [
        learned
        for child, is_above in ((tree.children_left[node], False), (tree.children_right[node], True))
        for learned in _extract_rules(tree, child, (*path, Condition(feature, is_above, threshold)), ignore_above)
    ]
    is_fully_ignored = np.isclose(sum(learned.detection_fraction for learned in child_rules), detection_fraction)
    yield from [node_rule] if is_fully_ignored else child_rules
