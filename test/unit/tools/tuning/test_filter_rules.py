import numpy as np

from pitchsense.config.robot import make_config
from pitchsense.tools.tuning.filter_examples import LABEL_COLUMN
from pitchsense.tools.tuning.filter_rules import convert_rules_to_parameters, learn_rules
from pitchsense.tracking.observation_filter import FEATURE_NAMES, matches_any_rule, parse_rules


def test_learned_rules_recover_true_condition_from_noisy_labels(rng):
    rows = rng.uniform(0, 5, (4000, len(FEATURE_NAMES)))
    detections = [dict(zip(FEATURE_NAMES, row, strict=True)) for row in rows]
    is_false_positive = np.array([features["distance_m"] > 4 or features["turn_radps"] > 3 for features in detections])
    noisy_labels = is_false_positive ^ (rng.random(len(rows)) < 0.1)
    examples = {"robots": np.column_stack((rows, noisy_labels)), "balls": np.empty((0, LABEL_COLUMN + 1))}
    params = make_config(convert_rules_to_parameters(learn_rules([examples]))).observation_filter
    assert params.ignore_balls == ""
    rules = parse_rules(params.ignore_robots)
    assert np.mean([matches_any_rule(rules, features) for features in detections] == is_false_positive) > 0.98
