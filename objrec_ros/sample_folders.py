"""Reading a folder of sample pictures, with or without `boxes.csv`."""

import csv
from pathlib import Path
from unicodedata import normalize

import numpy as np

from objrec_ros.appearance.samples import SMALLEST_SIDE, boxed
from objrec_ros.arrays import Array
from objrec_ros.errors import InputError
from objrec_ros.library.known import Picture
from objrec_ros.sensors.bags import natural_order
from objrec_ros.sensors.files import PICTURE_SUFFIXES, picture_frame
from objrec_ros.sensors.images import unpack

COLUMNS = ("file", "x", "y", "w", "h")


def read_folder(path: Path | str) -> tuple[Picture, ...]:
    """The rows of `boxes.csv` in their order or, without that file, every picture as a crop, in order of name."""
    folder = Path(path)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a folder that holds pictures of one object.")
    files = sorted((file for file in folder.iterdir() if not file.name.startswith(".")), key=natural_order)
    for file in files:
        if file.name.lower() == "boxes.csv":
            return _read_table(file)
    for file in files:
        if file.suffix.lower() == ".csv" or file.name.lower().startswith("boxes."):
            raise InputError(f"{file} is not read. Save it as boxes.csv, or remove it if the pictures are crops.")
    crops = tuple(_read_crop(file) for file in files if file.suffix.lower() in PICTURE_SUFFIXES)
    if not crops:
        raise InputError(f"{folder} holds no pictures. Add PNG or JPEG files of the object.")
    return crops


def _read_table(table: Path) -> tuple[Picture, ...]:
    try:
        with table.open(encoding="utf-8-sig", newline="") as text:
            lines = text.readlines()
        delimiter = max(",;\t", key=next((line for line in lines if line.strip()), "").count)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f'{table} cannot be read: {error}. Save it as "CSV UTF-8".') from error
    header = [name.lower() for name in rows[0][1]] if rows else []
    if any(header.count(name) != 1 for name in COLUMNS):
        raise InputError(
            f"{table} must begin with the header {','.join(COLUMNS)}, "
            f"but begins with {','.join(header)!r}. Leave no title above it."
        )
    if len(rows) == 1:
        raise InputError(f"{table} lists no boxes. Add a row for each picture, or remove it if the pictures are crops.")
    pictures = []
    for line, row in rows[1:]:
        try:
            pictures.append(_read_row(table.parent, header, row, decimal_mark="." if delimiter == "," else ","))
        except InputError as error:
            raise InputError(f"{table}, line {line}: {error}") from error
    return tuple(pictures)


def _read_row(folder: Path, header: list[str], row: list[str], decimal_mark: str) -> Picture:
    if any(row[len(header) :]) or len(row) <= max(map(header.index, COLUMNS)):
        raise InputError(f"{len(row)} values stand under {len(header)} headings. Give one each, with decimal points.")
    name, *numbers = (row[header.index(column)] for column in COLUMNS)
    try:
        box = [float(number.replace(decimal_mark, ".")) for number in numbers]
    except ValueError:
        raise InputError(f"x, y, w and h must be plain numbers with decimal points, but are {numbers}.") from None
    if not name:
        raise InputError("The file's name is missing.")
    # Windows and macOS spell the same path differently.
    spellings = [folder / normalize(form, name).replace("\\", "/") for form in ("NFC", "NFD")]
    return boxed(_read_pixels(max(spellings, key=Path.is_file)), box)


def _read_crop(file: Path) -> Picture:
    pixels = _read_pixels(file)
    if pixels.min() == pixels.max():
        raise InputError(f"{file} is of one flat grey. Remove it, or give a picture that shows the object's outline.")
    return Picture(pixels)


def _read_pixels(file: Path) -> Array:
    if not file.is_file():
        raise InputError(f"There is no picture {file}. Name it relative to the folder, with its extension.")
    pixels = picture_frame(file).images[0].pixels
    if min(pixels.shape) < SMALLEST_SIDE:
        raise InputError(f"{file} is less than {SMALLEST_SIDE} pixels across. Give a larger picture, or remove it.")
    return _on_backdrop(pixels, unpack(file.read_bytes()))


def _on_backdrop(grey: Array, channels: Array) -> Array:
    """A cut-out is laid on black or white, whichever it differs from: its transparent pixels may hold anything."""
    if channels.shape != (*grey.shape, 4):
        return grey
    opacity = channels[..., 3] / np.iinfo(channels.dtype).max
    backdrop = 255 * (np.sum(opacity * grey) < 128 * opacity.sum())
    return np.round(opacity * grey + (1 - opacity) * backdrop).astype(np.uint8)
