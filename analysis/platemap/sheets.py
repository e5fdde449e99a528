"""Turns a CSV or xlsx file into rows of cells that know where they came from.

The libraries for either format are slow to import, so each is imported where it is used.
"""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from acquisition.errors import InputError

MAX_FILE_BYTES = 2_000_000
MAX_UNPACKED_BYTES = 8_000_000
MAX_CELLS = 100_000
MAX_COLUMNS = 1000
MAX_CELL_CHARACTERS = 2000
UNCALCULATED = "#FORMULA"
"""Stands for a formula whose result was not saved with the workbook."""
_TERMINAL_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Cell:
    text: str
    row: int
    column: int
    sheet: str = ""
    is_number: bool = False
    """Stored as a number, so that its point is a decimal point."""

    @property
    def place(self) -> str:
        from openpyxl.utils import get_column_letter

        name = f"{get_column_letter(self.column + 1)}{self.row + 1}"
        return f"cell {name} of sheet {self.sheet!r}" if self.sheet else f"cell {name}"

    def error(self, cause: str, remedy: str) -> InputError:
        content = repr(self.text[:80]) if self.text else "empty"
        return InputError("bad_cell", f"{self.place} ({content}) {cause}.", remedy)


@dataclass(frozen=True)
class Sheet:
    rows: list[list[Cell]]
    """Those that hold anything."""
    separator: str | None = None

    def refuse_overflow(self, cells: Iterable[Cell]) -> None:
        """An unquoted decimal comma pushes a number out past the last heading."""
        for cell in cells if self.separator == "," else ():
            if cell.text[:1].isdigit():
                raise cell.error(
                    "has no heading; a comma inside a number or a name may have split its row",
                    "Use decimal points, put such values in quotes, or give the column a heading.",
                )


def cell_at(row: list[Cell], index: int) -> Cell:
    """Rows may end early."""
    return row[index] if index < len(row) else Cell("", row[0].row, index, row[0].sheet)


def fold(text: str) -> str:
    """For comparing typed words. Both micro signs become the Greek letter."""
    return unicodedata.normalize("NFKC", text).casefold()


def read_file(path: Path) -> bytes:
    """No more than is needed to tell that the file is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError("unreadable_file", f"{path}: {error.strerror}.") from None


def read_sheets(
    data: bytes, filename: str, recognise: Callable[[Sheet], object], expected: str
) -> list[Sheet]:
    """The visible worksheets that are recognised, or the text split at the separator that is.

    `expected` describes the table, for the message when there is none.
    """
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(f"{MAX_FILE_BYTES // 10**6} MB")
    if not data:
        raise InputError("no_table", "the file is empty.", expected)
    if filename.lower().endswith((".xls", ".ods", ".numbers")):
        raise InputError("unreadable_file", "this format is not read.", "Save it as xlsx or CSV.")
    if data.startswith(b"PK\x03\x04") or filename.lower().endswith(".xlsx"):
        candidates = _read_workbook(data)
        found = [sheet for sheet in candidates if recognise(sheet)]
    else:
        candidates = _split_text(data)
        found = [sheet for sheet in candidates if recognise(sheet)][:1]
    if found:
        return found
    first_rows = [row for sheet in candidates for row in sheet.rows[:20]]
    widest = max(
        ([cell.text[:30] for cell in row if cell.text] for row in first_rows), key=len, default=[]
    )
    seen = ", ".join(map(repr, widest[:12])) or "only empty cells"
    raise InputError("no_table", f"found {seen}, but not the headings that are needed.", expected)


def _too_large(limit: str) -> InputError:
    return InputError(
        "file_too_large", f"the file exceeds the limit of {limit}.", "Save the table by itself."
    )


def _clean(text: str) -> str:
    if len(text) > MAX_CELL_CHARACTERS:
        raise _too_large(f"{MAX_CELL_CHARACTERS} characters in a cell")
    text = re.sub(r"[\x00-\x1f\x7f]", " ", _TERMINAL_COLOURS.sub("", text))
    return " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", text)).split())


def _limited(rows: Iterable[Any]) -> list[Any]:
    kept, cells = [], 0
    for row in rows:
        if (cells := cells + max(len(row), 1)) > MAX_CELLS or len(row) > MAX_COLUMNS:
            raise _too_large(f"{MAX_CELLS:,} cells or {MAX_COLUMNS} columns")
        kept.append(row)
    return kept


def _sheet(rows: Iterable[list[Cell]], separator: str | None = None) -> Sheet:
    return Sheet([row for row in rows if any(cell.text for cell in row)], separator)


def _split_text(data: bytes) -> list[Sheet]:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    sheets = []
    for separator in [each for each in "\t;," if each in text] or [","]:
        lines = io.StringIO(text, newline=None)
        try:
            rows = _limited(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError("unreadable_file", f"not CSV ({error}).", "Save it again.") from None
        cells = ([Cell(_clean(v), r, c) for c, v in enumerate(row)] for r, row in enumerate(rows))
        sheets.append(_sheet(cells, separator))
        for r, row in enumerate(rows):
            for c, value in enumerate(row):
                if "\n" in value and value.count(separator) > 1 and r == len(rows) - 1:
                    raise Cell(_clean(value), r, c).error(
                        "opens a quotation that swallows the rows below", "Close or remove it."
                    )
    return sheets


def _read_workbook(data: bytes) -> list[Sheet]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise _too_large(f"{MAX_UNPACKED_BYTES // 10**6} MB unpacked")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            results, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=only, keep_links=False)
                for only in (True, False)
            )
            visible = [sheet for sheet in results.worksheets if sheet.sheet_state == "visible"]
            sheets, cells_left = [], MAX_CELLS
            for sheet in visible:
                rows = _read_worksheet(sheet, formulas[sheet.title], named=len(visible) > 1)
                if (cells_left := cells_left - sum(map(len, rows))) < 0:
                    raise _too_large(f"{MAX_CELLS:,} cells")
                sheets.append(_sheet(rows))
            return sheets
    except InputError:
        raise
    except Exception as error:  # openpyxl lets out whatever a damaged part happens to cause
        raise InputError(
            "unreadable_file",
            f"not a readable xlsx workbook ({str(error)[:100]}).",
            "Save it again as xlsx, without a password, or as CSV.",
        ) from None


def _read_worksheet(results: Any, formulas: Any, named: bool) -> list[list[Cell]]:
    from openpyxl.utils import range_boundaries

    results.reset_dimensions()
    formulas.reset_dimensions()
    name = results.title if named else ""
    rows = [
        [
            Cell(_shown(cell, source), r, c, name, type(cell.value) in (int, float))
            for c, (cell, source) in enumerate(zip(*pair, strict=True))
        ]
        for r, pair in enumerate(zip(_limited(results.rows), formulas.rows, strict=True))
    ]
    # Read-only mode, which keeps a huge sheet cheap to refuse, does not list merged cells.
    with results._get_source() as source:
        merged = [e.attrib["ref"] for _, e in iterparse(source) if e.tag.endswith("}mergeCell")]
    cells_left = MAX_CELLS
    for left, top, right, bottom in ([n or 1 for n in range_boundaries(ref)] for ref in merged):
        if top > len(rows) or left > len(rows[top - 1]):
            continue
        origin, right = rows[top - 1][left - 1], min(right, MAX_COLUMNS)
        for r in range(top - 1, min(bottom, len(rows))):
            if (cells_left := cells_left - right) < 0:
                raise _too_large(f"{MAX_CELLS:,} cells")
            rows[r] += [Cell("", r, c, name) for c in range(len(rows[r]), right)]
            rows[r][left - 1 : right] = [origin] * (right - left + 1)
    return rows


def _shown(cell: Any, source: Any) -> str:
    """With the per cent sign or unit that a number's format shows."""
    if cell.value is None:
        return UNCALCULATED if source.data_type == "f" and cell.data_type == "n" else ""
    if type(cell.value) not in (int, float):
        return _clean(str(cell.value))
    shown = cell.number_format.split(";")[0]
    suffix = "".join(a + b for a, b in re.findall(r'"([^"]*)"|\\(.)', shown)).strip()
    if "%" in shown and "%" not in suffix:
        return f"{cell.value * 100:.15g} %"
    return _clean(f"{cell.value:.15g} {suffix if re.search('[%A-Za-z]', suffix) else ''}")
