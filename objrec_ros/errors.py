"""The one exception that is the user's to fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A file, message or setting cannot be used. The text names it, the cause and, where there is one, the cure."""


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put the name of a file or topic before whatever goes wrong with it."""
    try:
        yield
    except FileExistsError as error:  # from making a folder
        raise InputError(f"{subject}: is a file, where a folder is needed") from error
    except (InputError, OSError) as error:
        raise InputError(f"{subject}: {getattr(error, 'strerror', None) or error}") from error
