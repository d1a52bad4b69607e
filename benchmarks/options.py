"""Arguments that both the speed and the accuracy commands take."""

from pathlib import Path
from typing import Annotated

import typer

EpisodePath = Annotated[Path, typer.Argument(help="An episode.")]
PosedDataset = Annotated[Path, typer.Argument(help="A COCO dataset with a camera_matrix for each image.")]
