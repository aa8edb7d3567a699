"""The largest inputs that are taken. Each size is checked before memory is set aside for the input."""

from objrec_ros.errors import InputError

PIXELS = 40_000_000
POINTS = 20_000_000
TRIANGLES = 10_000_000
MODEL_FILE_BYTES = 1_000_000_000
OBJECTS = 1000
OBJECT_BYTES = 2_000_000_000
MESSAGE_RATE = 500  # a second, on each of a camera's topics


def check_limit(count: int, limit: int, things: str, cure: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {things} are more than the limit of {limit:,}: {cure}")
