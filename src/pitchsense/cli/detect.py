"""The detect and track commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pitchsense.cli.console import print_warning
from pitchsense.cli.options import OutputFile, Preset
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.model_names import EXTERNAL_MODEL

if TYPE_CHECKING:
    from pitchsense.tools.file_detection import RecordDetector

Images = Annotated[Path, typer.Argument(help="An image, a directory of images, or a video.")]
DiameterRange = Annotated[
    tuple[float, float] | None, typer.Option(metavar="MIN MAX", help="Range of ball diameters to search, in pixels.")
]
OverlayDirectory = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also write each image with its detections drawn, to this directory.")
]
DetectorModel = Annotated[
    str, typer.Option("--model", help="Name of a bundled model set, or path of a model file or a YOLO file (.onnx).")
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        metavar="NAME",
        help="Class of the YOLO file that is the category, or NAME=CATEGORY. Repeatable. Default: the usual names.",
    ),
]
Providers = Annotated[
    list[str] | None,
    typer.Option("--provider", help="ONNX Runtime execution provider, such as CUDA. Repeatable. Default: CPU."),
]


def run_detect(
    images: Images,
    out: OutputFile,
    model: DetectorModel = "default",
    category: Annotated[
        Literal["ball", "robot", "person", "line", "landmark"], typer.Option(help="Category to detect.")
    ] = "ball",
    labels: Labels = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help="Minimum score. 0 lists every candidate. Default: 0.3 for balls and lines, "
            "otherwise that of the field_detector's parameters.",
        ),
    ] = None,
    sizes: DiameterRange = None,
    overlays: OverlayDirectory = None,
    providers: Providers = None,
) -> None:
    """Detect the objects of one category in each image independently. Unreadable images are reported and skipped."""
    from pitchsense.api import Detector

    class_map = _make_class_map(model, category, labels or [])
    detector = Detector(
        category,
        model=model,
        threshold=threshold,
        ball_diameters_px=sizes,
        class_map=class_map,
        providers=providers or (),
    )
    _run_detector(
        lambda _, image: detector.detect_objects(image).to_records(), detector.needs_color, images, out, overlays
    )


def run_track(
    images: Images,
    out: OutputFile,
    model: DetectorModel = "default",
    labels: Labels = None,
    preset: Preset = "default",
    sizes: DiameterRange = None,
    overlays: OverlayDirectory = None,
    providers: Providers = None,
) -> None:
    """Track one ball through a video, or through a directory of images in name order."""
    from pitchsense.api import BallTracker

    class_map = _make_class_map(model, "ball", labels or [])
    tracker = BallTracker(
        model=model, preset=preset, ball_diameters_px=sizes, class_map=class_map, providers=providers or ()
    )
    _run_detector(
        lambda stamp_ns, image: tracker.step(stamp_ns, image).to_records()[:1],
        tracker.needs_color,
        images,
        out,
        overlays,
    )


def _make_class_map(model_name: str, category: str, labels: list[str]) -> list[str]:
    """Each of `labels` is NAME=CATEGORY, or the name of a YOLO file's class for `category`."""
    from pitchsense.vision.objects.class_map import ClassMap, parse_class_entry
    from pitchsense.vision.objects.sources import is_yolo_file

    if model_name == EXTERNAL_MODEL:
        raise InputError("--model", f"{EXTERNAL_MODEL} selects the boxes of a running node, and image files have none")
    if labels and not is_yolo_file(model_name):
        print_warning(f"--label is ignored: it names a class of a YOLO file (.onnx), and the model is {model_name}")
    entries = []
    for label in labels:
        target = {"landmark": ClassMap().get_category(label), "line": "robot"}.get(category, category)
        with translate_errors("--label"):
            entries.append("=".join(parse_class_entry(label if "=" in label or not target else f"{label}={target}")))
    return entries


def _run_detector(
    detect_records: RecordDetector, needs_color: bool, source: Path, output_file: Path, overlay_directory: Path | None
) -> None:
    from pitchsense.tools.file_detection import write_detections

    detection_count = write_detections(
        detect_records, needs_color, source, output_file, overlay_directory, print_warning
    )
    print(f"Wrote {detection_count} detections to {output_file}")
