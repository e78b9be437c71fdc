"""Where the numbers of a text table start, how they are written, and what stands above them."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rfcore.errors import InputError

# The first row of numbers must start within this many bytes.
HEADER_BYTES, FOOTER_BYTES = 1 << 17, 512
MAX_BYTES = 4 << 30
BLANKS = r"\s+"
_BOM = b"\xef\xbb\xbf"
_LINE = re.compile(rb"[^\r\n]+")
_NUMBER = re.compile(
    r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)|n/?a|null|#n/a", re.I
)
_ZONE = re.compile(rb"[\r\n][ \t]*ZONE\b", re.I)


@dataclass(frozen=True)
class Layout:
    """The lines above the first row of numbers, that row, and its place in the file's bytes."""

    header: list[str]
    first_row: list[str]
    separator: str
    start: int

    @property
    def text(self) -> str:
        """The whole header, but for Tecplot's title, which may hold any words."""
        return re.sub(r'\bTITLE\s*=\s*"[^"]*"', "", "\n".join(self.header), flags=re.I)

    @property
    def is_tecplot(self) -> bool:
        """Whether the header lists its variables as Tecplot does."""
        return bool(re.search(r"\bVARIABLES\s*=", self.text, re.I))

    def keyword(self, name: str) -> str | None:
        """The last value that the header gives as ``name=value`` or ``name:value``."""
        values = re.findall(rf"\b{name}\s*[=:]\s*\"?([\w.+-]+)", self.text, re.I)
        return values[-1] if values else None


def split(line: str, separator: str) -> list[str]:
    """The fields of a line, without quotes or empty ones at its end."""
    if separator == BLANKS:
        return line.split()
    fields = [
        field.strip()
        for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _row(line: str, least: int) -> tuple[list[str], str] | None:
    """The fields and separator of a line that is a row of numbers."""
    if line.startswith("#") or not re.search(r"\d", line):
        return None
    for separator in (";", "\t", "|", ",", BLANKS):
        if separator == BLANKS or separator in line:
            fields = split(line, separator)
            numbers = [bool(_NUMBER.fullmatch(field)) for field in fields if field]
            # A masked vector may leave its fields empty, and a row may carry a label.
            width = len(fields) if separator == BLANKS else line.count(separator) + 1
            whole = all(numbers) and len(numbers) >= min(least, 2) and width >= least
            if whole or (
                sum(numbers) >= 4 and sum(numbers) >= 0.6 * len(numbers) and separator != BLANKS
            ):
                return fields, separator
    return None


def _lines(data: bytes, start: int) -> Iterator[tuple[int, str]]:
    for match in _LINE.finditer(data, start, start + HEADER_BYTES):
        line = match[0].decode(errors="replace").rstrip()
        if line.strip(" \t,;|"):
            yield match.start(), line


def find_layout(data: bytes, start: int = 0, tecplot: bool = False) -> Layout:
    """The layout of the table from ``start`` on. One without rows has no ``first_row``."""
    if b"\0" in data[:4096]:
        kind = "Tecplot's binary format" if data.startswith(b"#!") else "binary, or UTF-16 text"
        raise InputError(f"The file is {kind}. rfcore reads tables as plain or UTF-8 text.")
    header: list[str] = []
    lines = _lines(data, max(start, len(_BOM) * data.startswith(_BOM)))
    for (offset, line), (_, following) in itertools.pairwise(itertools.chain(lines, [(0, "")])):
        row = _row(line.lstrip(" "), 1 if tecplot else 4)
        # A title may be made of numbers too, but no row follows it.
        if row and (
            tecplot or not following or following[0] == "#" or _row(following.lstrip(" "), 4)
        ):
            above = split(header[-1], row[1]) if header and header[-1][0] not in "#%" else []
            if len(above) == len(row[0]) and sum(map(bool, map(_NUMBER.fullmatch, above))) > 2:
                raise InputError(f"The row {header[-1][:80]!r} is not plain numbers.")
            return Layout(header, *row, offset)
        header.append(line)
        tecplot = tecplot or bool(re.search(r"\bVARIABLES\s*=", line, re.I))
    return Layout(header, [], BLANKS, len(data))


def read_layout(path: Path) -> Layout:
    """The layout of a file, from its beginning alone."""
    with path.open("rb") as file:
        return find_layout(file.read(HEADER_BYTES))


def holds_table(path: Path) -> bool:
    """Whether a file has rows of numbers, unlike a note."""
    try:
        return bool(read_layout(path).first_row)
    except InputError:
        return False


def zones(data: bytes, layout: Layout) -> Iterator[tuple[Layout, bytes]]:
    """Each zone's layout and rows. Only Tecplot files have several."""
    while layout.is_tecplot and max(data.find(z, layout.start) for z in (b"Z", b"z")) >= 0:
        if not (match := _ZONE.search(data, layout.start)):
            break
        yield layout, data[layout.start : match.start() + 1]
        later = find_layout(data, match.start(), tecplot=True)
        variables = re.split(r"(?i)\bZONE\b", layout.text)[0]
        layout = Layout([variables, *later.header], later.first_row, later.separator, later.start)
    yield layout, data[layout.start :]


def _blocks(layout: Layout, rows: bytes, width: int, count: int | None) -> np.ndarray:
    """Tecplot's numbers, which need not be one point to a line."""
    if re.search(r"CELLCENTERED|VARSHARELIST", layout.text, re.I):
        raise InputError("Tecplot variables that are cell-centred or shared are not read.")
    numbers = np.array(rows.replace(b",", b" ").split(), dtype=float)
    count = count or len(numbers) // width
    if len(numbers) < count * width:
        raise InputError(
            f"The file is truncated: it has {len(numbers):,} of {count * width:,} numbers."
        )
    numbers = numbers[: count * width]
    return numbers.reshape(width, count) if _in_blocks(layout) else numbers.reshape(count, width).T


def _in_blocks(layout: Layout) -> bool:
    return layout.is_tecplot and "BLOCK" in str(layout.keyword("(?:DATAPACKING|F)")).upper()


def declared_rows(layout: Layout) -> int | None:
    """How many points a Tecplot zone says it has."""
    zone = re.sub(r'"[^"]*"', "", re.split(r"(?i)\bZONE\b", layout.text)[-1])
    sizes = (
        dict(re.findall(r"\b(I|J|K|N|NODES)\s*=\s*(\d+)", zone.upper()))
        if layout.is_tecplot
        else {}
    )
    return int(np.prod([int(size) for size in sizes.values()], dtype=object)) if sizes else None


def _without_footer(layout: Layout, rows: bytes) -> bytes:
    """Drop the last lines if they start with a word, such as "Mean" or "End of file"."""
    start, end = max(len(rows) - FOOTER_BYTES, 0), len(rows)
    if _NUMBER.fullmatch(layout.first_row[0] or "0"):
        for line in list(_LINE.finditer(rows, start))[:0:-1]:
            word = [*re.findall(r'[^\s,;|"]+', line[0].decode(errors="replace")), ""][0]
            if word and (not word[0].isalpha() or _NUMBER.fullmatch(word)):
                break
            end = line.start() if word else end
    return rows if end == len(rows) else rows[:end]


def parse(layout: Layout, rows: bytes, width: int, columns: list[int]) -> dict[int, np.ndarray]:
    """The numbers in some columns of a table that is ``width`` wide."""
    import pandas as pd

    separator = layout.separator
    try:
        if layout.is_tecplot and (_in_blocks(layout) or len(layout.first_row) != width):
            values = _blocks(layout, rows, width, declared_rows(layout))
            return {column: values[column] for column in columns}
        # The rows of a finite-element zone are followed by its cells.
        elements = layout.is_tecplot and layout.keyword("(?:E|ELEMENTS)")
        rows = _without_footer(layout, rows)
        last = rows[-4096:].rsplit(b"\n", 1)[-1].rsplit(b"\r", 1)[-1].decode(errors="replace")
        if not elements and last.strip(" \t,;|"):
            found = len(last.split()) if separator == BLANKS else last.count(separator) + 1
            if found < max(len(layout.first_row), columns[-1] + 1) and last[0] != "#":
                raise InputError(f"The file is truncated: its last row is {last[:60]!r}.")
        commas = b'"' in rows[:200] and any("," in field for field in layout.first_row)
        commas = commas or (separator != "," and b"," in rows)
        table = pd.read_csv(
            io.BytesIO(rows),
            sep=separator,
            decimal="," if commas else ".",
            header=None,
            usecols=columns,
            nrows=declared_rows(layout) if elements else None,
            comment="#" if b"#" in rows and b"#N/A" not in rows else None,
            # Numbers may be padded anyway, and this option is slow.
            skipinitialspace=any(mark in rows for mark in (b"n", b"N", b'"')),
            low_memory=len(rows) > 1 << 26,
            na_values=["NAN", "Nan", "-", " "],
            dtype=float,
            encoding_errors="replace",
        )
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"The table holds something that is not a plain number: {error}".strip()
        ) from error
    values = table.to_numpy().T
    return dict(zip(table.columns, values, strict=True))
