"""Deserialization of a bag's messages, using the message definitions stored in the bag."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

from rosbags.interfaces import Connection, MessageDefinition, MessageDefinitionFormat, Nodetype
from rosbags.interfaces.typing import FieldDesc, Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pitchsense.common.errors import translate_errors
from pitchsense.config.vendor_description import list_descriptions
from pitchsense.conversions.messages import deserialize_padded_cdr, load_typestore
from pitchsense.types.referee import APPENDED_REFEREE_DEFAULTS

# The number of fields that were appended since the first release. A bag without definitions may have either layout.
_APPENDED_FIELD_COUNTS = {
    "pitchsense/msg/FieldPercepts": 2,
    "pitchsense/msg/World": 13,
    "pitchsense/msg/RefereeState": len(APPENDED_REFEREE_DEFAULTS),
    "pitchsense/msg/TeamReport": 6,
}


def get_type_name(connection: Connection) -> str:
    """Return the message type, with a suffix for a serialization such as JSON so that it matches no ROS type."""
    serialization = getattr(connection.ext, "serialization_format", "cdr")  # ROS 1 has only one format.
    return connection.msgtype if serialization in ("cdr", "") else f"{connection.msgtype} as {serialization}"


@cache
def make_deserializer(
    type_name: str, definition: MessageDefinition, is_ros1: bool, vendor: str = ""
) -> Callable[[bytes], Any]:
    """Use the stored `definition`, and for each type that it lacks the bundled one or that of a vendor's description.

    Bags before Iron store none. Raises ValueError if a type has no definition.
    """
    stored_types: Typesdict = {}
    if definition.format == MessageDefinitionFormat.MSG and definition.data:
        with suppress(TypesysError):
            stored_types = get_types_from_msg(definition.data, type_name)
    is_bundled = type_name in load_typestore().fielddefs
    types = _collect_types(type_name, stored_types if is_bundled else _parse_vendor_types(vendor) | stored_types)
    if is_ros1:
        return partial(_make_typestore(types).deserialize_ros1, typename=type_name)
    stores = [_make_typestore(types)]
    if type_name not in stored_types and (appended_count := _APPENDED_FIELD_COUNTS.get(type_name)):
        constants, fields = types[type_name]
        stores.append(_make_typestore(types | {type_name: (constants, fields[:-appended_count])}))
    return partial(_deserialize_cdr, stores, type_name)


@cache
def _parse_vendor_types(vendor: str) -> Typesdict:
    types: Typesdict = {}
    for description in reversed(list_descriptions(vendor)):
        for type_name, lines in description.definitions.items():
            with translate_errors(f"{vendor}: definitions.{type_name}", TypesysError):
                types |= get_types_from_msg("\n".join(lines), type_name)
    return types


def _make_typestore(types: Typesdict) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(types)
    return store


def _collect_types(type_name: str, stored_types: Typesdict) -> Typesdict:
    """Return the definitions of `type_name` and of every type nested in it."""
    types: Typesdict = {}
    pending = [type_name]
    while pending:
        if (name := pending.pop()) in types:
            continue
        if name not in stored_types and name not in load_typestore().fielddefs:
            missing = "their definition" if name == type_name else f"the definition of {name}"
            raise ValueError(f"has messages of type {type_name}, but not {missing}")
        types[name] = _, fields = stored_types.get(name) or load_typestore().fielddefs[name]
        pending += filter(None, (_get_nested_type_name(description) for _, description in fields))
    return types


def _get_nested_type_name(description: FieldDesc) -> str | None:
    """Return the message type of a field or of its elements, or None for a primitive type."""
    match description:
        case (Nodetype.NAME, str(name)) | (Nodetype.ARRAY | Nodetype.SEQUENCE, ((Nodetype.NAME, str(name)), _)):
            return name
    return None


def _deserialize_cdr(stores: list[Typestore], type_name: str, data: bytes) -> Any:
    """Use the first of `stores` whose layout fits `data`."""
    for store in stores:
        with suppress(SerdeError):
            return deserialize_padded_cdr(store, type_name, data)
    raise SerdeError
