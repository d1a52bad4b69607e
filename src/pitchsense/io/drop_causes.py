"""The text under which dropped readings are counted."""


def describe_drop(key: str, details: str | None) -> str:
    """`details` is the message of one InvalidReadingError with `key`."""
    return key if details is None else f"{key}, such as: {details}"
