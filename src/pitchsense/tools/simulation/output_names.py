"""The names of a simulation's output files. The CLI imports them at start-up, so this module imports nothing."""

# Of all output formats together.
RECORDING_NAMES = (
    "bag",
    "images",
    "masks",
    "instances",
    "labels.json",
    "params.yaml",
    "truth.csv.gz",
    "episode.yaml",
    "percepts.csv.gz",
)
