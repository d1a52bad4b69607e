"""The options of `train`, which every trainer takes."""

from collections.abc import Sequence
from dataclasses import dataclass

NO_INITIAL_MODEL = "scratch"  # The value of `--from` that selects random initial weights.


@dataclass(frozen=True)
class TrainingOptions:
    """The model card lists the options under these names."""

    preset: str = "default"
    effort: float = 1.0
    hold_out: float = 0.15
    colour: bool = False
    sizes: bool = False
    seed: int = 0
    labels: Sequence[str] = ()  # The class names in the datasets. Empty: the category.
    keep_unannotated: bool = False
    # A bundled model set, a path or NO_INITIAL_MODEL. None: the bundled model that suits the other options.
    initial_model: str | None = None
    input_side_px: int | None = None  # Of a scene model. None: that of the initial model.
    retrain: bool = False  # Whether a ball model gets a new cascade and full training, in place of fine-tuning.

    def format_values(self, class_names: Sequence[str]) -> str:
        values = vars(self) | {"labels": " and ".join(class_names)}
        return ", ".join(f"{name} {value}" for name, value in values.items() if value is not None)
