"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

MAX_CLOCK_OFFSET_S = 2**31  # The range of the seconds in a ROS timestamp.

OutputDirectory = Annotated[Path, typer.Option("--out", metavar="DIR", help="Output directory.")]
OutputFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="Output file.")]
OutputParameterFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="Parameter file to write.")]
ParameterFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Parameter file. Its values override the platform's.")
]
CostFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Weights of the cost function, in the format of config/cost.yaml.")
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random number generator.")]

Topics = Annotated[
    list[str] | None,
    typer.Option("--topic", help="Topic to use where several match, by full name or suffix. Repeatable."),
]
InspectedBag = Annotated[Path | None, typer.Option("--bag", help="Inspect this bag instead of the running ROS graph.")]
MatchDuration = Annotated[float, typer.Option(min=1, max=3600, help="Duration of the simulated match.")]

RecordingsWithTruth = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Episodes or bags, each with ground truth.")
]
JobCount = Annotated[
    int | None, typer.Option(min=1, max=256, help="Number of worker processes. Default: one per CPU core.")
]

ModelName = Annotated[str, typer.Option("--model", help="Name of a bundled model set, or path of a model file.")]
Preset = Annotated[
    Literal["default", "paper"], typer.Option(help="`paper` selects the published method without extensions.")
]
Backgrounds = Annotated[
    list[Path] | None,
    typer.Option("--background", help="Dataset or image directory that supplies only negative examples. Repeatable."),
]
Effort = Annotated[
    float,
    typer.Option(min=0.02, max=1000, help="Factor on the numbers of training samples and steps, and so on the time."),
]
