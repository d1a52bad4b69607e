"""The label command."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pitchsense.cli.console import REFRESH_RATE_HZ, print_status, print_warning
from pitchsense.common.errors import InputError, translate_errors

if TYPE_CHECKING:
    from pitchsense.tools.labelling.document import LabelDocument
    from pitchsense.tools.labelling.sources import SourceFrame


def run_label(
    source: Annotated[
        Path | None, typer.Argument(help="A video, a directory of images or a ROS 2 bag; or a dataset to reopen.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Dataset to create, resume or extend.")] = None,
    model: Annotated[
        str | None, typer.Option(help="Model or YOLO file (.onnx) that proposes boxes. Default: the bundled models.")
    ] = None,
    categories: Annotated[
        list[str] | None,
        typer.Option(
            "--category", help="Class to label and add to the dataset. Repeatable. Default: its own, or ball."
        ),
    ] = None,
    every: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="Use every Nth frame.")] = 1,
    topic: Annotated[str | None, typer.Option(help="Image topic, if the bag has several.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port on 127.0.0.1. 0 selects a free one.")] = 0,
    open_browser: Annotated[bool, typer.Option("--browser/--no-browser", help="Open the page in a browser.")] = True,
) -> None:
    """Create a training dataset by accepting, correcting and drawing boxes in the browser."""
    import webbrowser

    from pitchsense.tools.labelling.document import read_document
    from pitchsense.tools.labelling.proposals import make_proposer
    from pitchsense.tools.labelling.server import LabelServer
    from pitchsense.tools.labelling.store import open_store

    # With only one of `source` and `out`, or with the same path for both, that dataset is reopened.
    if not (out := out or source):
        raise InputError("label", "needs a source and --out DIR, or the directory of a set to reopen")
    frames: Iterable[SourceFrame] = ()
    if source and source.resolve() != out.resolve():
        frames = _open_source(source, out, every, topic)
    elif not (out / "labels.json").exists():
        raise InputError(out, "is not a set to reopen (no labels.json); start one with `label SOURCE --out DIR`")
    elif every != 1 or topic is not None:
        raise InputError(out, "is reopened without a source, so --every and --topic do not apply")
    document = read_document(out)
    if not (frames or document.images):
        raise InputError(out, "has no images; add some with `label SOURCE --out DIR`")
    category_names = _list_categories(categories or [], document)
    propose_boxes = make_proposer(model, category_names)
    with open_store(out, *category_names) as store:
        with translate_errors(f"port {port}"):
            server = LabelServer(store, port)
        with server:
            added_count = store.add_frames(_show_frame_count(frames), propose_boxes)
            store.add_missing_proposals(_show_frame_count(store.list_unproposed_images()), propose_boxes, print_warning)
            with suppress(KeyboardInterrupt):
                print_status(f"{added_count} images added. Label at {server.url} and stop with Ctrl-C.")
                if open_browser:  # In a thread, because some browsers block until they are closed.
                    threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
                server.serve_forever()
        for name, reviewed_count in store.count_reviewed_images().items():
            print(f"{name}: {reviewed_count} of {store.count_images()} images reviewed, saved in {out}")


def _open_source(source: Path, dataset_directory: Path, stride: int, topic: str | None) -> Iterator[SourceFrame]:
    """Return the frames of `source`. The first is read now, so that a bad source fails before anything is written."""
    from pitchsense.tools.labelling.sources import read_source_frames

    image_directory = (dataset_directory / "images").resolve()
    if dataset_directory.resolve().is_relative_to(source.resolve()) or source.resolve().is_relative_to(image_directory):
        raise InputError(
            dataset_directory, "overlaps the input; choose another directory, or reopen a set with `label DIR`"
        )
    frames = read_source_frames(source, stride, topic, print_warning)
    return chain([next(frames)], frames)


def _list_categories(requested: Sequence[str], document: LabelDocument) -> list[str]:
    """Return the requested categories, in the dataset's spelling where it has them, and then the dataset's others."""
    names: dict[str, str] = {}
    for name in (*requested, *(category.name for category in document.categories)):
        existing = document.find_category(name)
        if not existing and not (name.strip() and name.isprintable()):
            raise InputError("--category", f"must be a printable name, got {name!r}")
        names.setdefault(name.strip().casefold(), existing.name if existing else name.strip())
    return list(names.values()) or ["ball"]


def _show_frame_count[T](frames: Iterable[T]) -> Iterator[T]:
    """Yield `frames` while a status line counts them."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("", refresh_per_second=REFRESH_RATE_HZ) as status:
        for count, frame in enumerate(frames, 1):
            status.update(Text(f"{count} frames read"))
            yield frame
