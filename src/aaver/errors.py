"""Errors that a user can act on. Each message is one line that names the input and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class AaverError(Exception):
    """Something is wrong with the input, not with the program."""


class UsageError(AaverError):
    """The call itself is wrong: an unknown name, or a value out of range."""


class ImageError(AaverError):
    """One image cannot be used."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise AaverError(
            f"this needs the '{extra}' extra ({error.name} is missing): "
            f"run pip install '.[{extra}]' in aaver's source folder"
        ) from error
