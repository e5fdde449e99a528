"""Builds small workbooks and loads the shipped chip."""

import io

from openpyxl import Workbook

from acquisition.config.chip import Chip
from acquisition.config.loading import find_file, read_toml

CHIP = read_toml(find_file("chips", "vivochip-24x-4l"), Chip)


def workbook(sheets, adjust=None):
    """`sheets` maps names to rows; `adjust` may change the first worksheet."""
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if adjust:
        adjust(book.worksheets[0])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()
