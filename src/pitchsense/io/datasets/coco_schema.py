"""The keys that all COCO files have. Each reader extends these models, whose field names are the stored keys.

`Id` is the type in which a reader compares ids. Every reader validates only the keys that it uses.
"""

from pathlib import Path

import pydantic

from pitchsense.common.errors import translate_errors
from pitchsense.common.parameters import parse_model

LABELS_FILE = "labels.json"


class CocoImage[Id](pydantic.BaseModel):
    id: Id
    file_name: str


class CocoAnnotation[Id](pydantic.BaseModel):
    image_id: Id


class CocoCategory[Id](pydantic.BaseModel):
    id: Id
    name: str


class CocoDocument[Image, Annotation](pydantic.BaseModel):
    images: list[Image]
    annotations: list[Annotation] = []


def read_coco_document[Document: pydantic.BaseModel](document_type: type[Document], path: Path) -> Document:
    """Raises InputError for an unreadable file, invalid JSON, or content that does not match `document_type`."""
    root_type = pydantic.RootModel[pydantic.Json[document_type]]  # type: ignore[valid-type]
    with translate_errors(path):
        document: Document = parse_model(root_type, path.read_text("utf-8-sig"), path).root
    return document
