"""Errors that a user can act on. Each message is one line that names the input and the cause."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

# Also with one slash, as a URL has once it was taken for a path.
_PASSWORD = re.compile(r"(?<=:/)(/?[^:/@\s]*:).*(?=@)|(password=)[^&\s]*", re.IGNORECASE)


def hide_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


def one_line(error: BaseException | None) -> str:
    return " ".join(str(error).split())


def command(*words: object) -> str:
    """Return advice that can be pasted into a shell, between backticks."""
    return f"`{shlex.join(['aaver', *map(str, words)])}`"


class AaverError(Exception):
    """Something is wrong with the input, not with the program."""

    def __init__(self, message: str) -> None:
        super().__init__(hide_passwords(message))


class UsageError(AaverError):
    """The call itself is wrong: an unknown name, or a value out of range."""


class ImageError(AaverError):
    """One image cannot be used."""


class StorageError(AaverError):
    """A gallery cannot be read or written just now."""


class DamageError(StorageError):
    """Part of a gallery is not as it was written."""


class NotFoundError(AaverError):
    """A gallery has no such sighting, vehicle or camera."""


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
    except ImportError as error:  # such as OpenCV on a server without libGL
        raise AaverError(f"the '{extra}' extra is installed, but does not load: {error}") from error
