"""Writes tables so that a spreadsheet shows their text as text."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def csv_text(table: pd.DataFrame) -> str:
    """What was not measured is an empty cell. Text that would run as a formula gets a leading '."""
    texts = [name for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)]
    safe = table.copy()
    for name in texts:
        safe[name] = table[name].astype(object).map(_as_text)
    # With CRLF as the line ending, a cell that holds either character is quoted.
    return safe.rename(columns=_as_text).to_csv(
        index=False, float_format="%.8g", lineterminator="\r\n"
    )


def _as_text(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky else cell
