"""Plate maps with a row for each well."""

import re
from collections.abc import Iterator
from dataclasses import replace

from analysis.platemap.headings import Table, Value, candidate_tables
from analysis.platemap.numbers import is_blank, plain
from analysis.platemap.sheets import Cell, Sheet
from analysis.platemap.units import unit_named

_DETAILS = ("compound", "treatment", "dose", "unit", "role", "control", "remark")


def find_long_form(sheet: Sheet) -> Table | None:
    for table in candidate_tables(sheet):
        fields = {heading.field for heading in table.headings}
        has_wells = "well" in fields or {"row", "column"} <= fields
        if has_wells and fields & {"compound", "treatment", "dose", "named dose"}:
            return table
    return None


def read_long_form(table: Table) -> Iterator[tuple[str, Value]]:
    """Each value with its well, as typed."""
    well_columns = [table.column("well")]
    if well_columns == [None]:
        well_columns = [table.column("row"), table.column("column")]
    headings = {
        index: table.headings[index] for field in _DETAILS for index in table.columns(field)
    }
    for field in ("compound", "dose", "unit", "role"):
        table.column(field)  # refuses a second one
    if not table.columns("dose") and (named := table.column("named dose")) is not None:
        headings[named] = replace(table.headings[named], field="dose")
    # A dose heading merged over two columns has the unit in the second.
    for index, heading in list(headings.items()):
        if heading.field == "dose" and table.headings[index + 1 : index + 2] == [heading]:
            headings[index + 1] = replace(heading, field="unit")

    for row in table.records():
        well_cells = [row[index] for index in well_columns if index is not None]
        well = plain("".join(re.sub(r"\.0+$", "", cell.text) for cell in well_cells))
        well = re.sub(r"(?<=^[A-Za-z])[-_:.](?=\d)", "", well)
        filled = {index: row[index] for index in headings if not is_blank(row[index])}
        is_remark = not well and all(headings[index].field == "remark" for index in filled)
        if _is_footnote(row, well) or is_remark or not filled:
            continue
        if not well and (units := _units_row(filled)):
            headings |= {index: replace(headings[index], unit=units[index]) for index in units}
            continue
        yield well, Value(well_cells[0], replace(table.headings[0], field="well"))
        for index, heading in headings.items():
            yield well, Value(row[index], heading)


def _is_footnote(row: list[Cell], well: str) -> bool:
    alone = {cell for cell in row if cell.text} == {row[0]}
    return alone and not re.fullmatch(r"[A-Za-z]\d+", well) and not unit_named(row[0].text)


def _units_row(filled: dict[int, Cell]) -> dict[int, str]:
    units = {index: unit for index, cell in filled.items() if (unit := unit_named(cell.text))}
    return units if len(units) == len(filled) else {}
