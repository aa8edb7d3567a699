"""The one exception that is the user's to fix."""


class InputError(Exception):
    """A file, message or setting cannot be used. The text names it, the cause and, where there is one, the cure."""
