"""Reads a `dose,response` table, with a row for each well."""

from dataclasses import dataclass, replace

from acquisition.errors import InputError
from analysis.platemap.headings import Table, candidate_tables
from analysis.platemap.numbers import NumberReader, is_blank, is_quantity
from analysis.platemap.reader import compound_key, naming_file
from analysis.platemap.roles import role_named
from analysis.platemap.sheets import Cell, Sheet, read_sheets
from analysis.platemap.treatments import find_dose
from analysis.platemap.units import common_unit, convert, unit_named

MAX_DOSES = 200
MAX_CHIPS = 200
_EXPECTED = "A dose table has the columns dose and response, and a row for each well."


@dataclass(frozen=True)
class DoseTable:
    doses: list[float]
    responses: list[float]
    chips: list[str] | None
    unit: str | None
    notes: list[str]


def read_dose_table(data: bytes, filename: str) -> DoseTable:
    with naming_file(filename):
        tables = [t for s in read_sheets(data, filename, _find, _EXPECTED) if (t := _find(s))]
        if len(tables) > 1:
            raise tables[1].headings[0].cell.error("begins a second table", "Keep one in the file.")
        return _read(tables[0])


def _find(sheet: Sheet) -> Table | None:
    """Beside the doses, a lone column is the response, whatever it is called."""
    tables = [table for table in candidate_tables(sheet) if table.columns("dose")]
    for table in tables:
        if table.columns("response"):
            return table
    for table in tables:
        others = [each for each in table.headings if each.cell.text and each.field != "dose"]
        if len(others) == 1 and others[0].field in (None, "named dose"):
            response = replace(others[0], field="response")
            return replace(table, headings=[response if h in others else h for h in table.headings])
    return None


def _read(table: Table) -> DoseTable:
    fields = ("dose", "response", "unit", "chip", "compound", "role")
    columns = {field: index for field in fields if (index := table.column(field)) is not None}
    heading_unit = table.headings[columns["dose"]].unit
    rows = [{field: row[index] for field, index in columns.items()} for row in table.records()]
    if rows and not any(is_quantity(rows[0][field].text) for field in ("dose", "response")):
        first = rows[0]["dose"]
        if not role_named(first.text):  # a row of units
            heading_unit, rows = unit_named(first.text) or heading_unit, rows[1:]
    numbers = NumberReader(
        (row[field] for row in rows for field in ("dose", "response")), table.sheet.separator
    )

    kept, unanswered, other_controls = [], 0, 0
    for row in rows:
        roles = {role_named(row[key].text) for key in ("dose", "compound", "role") if key in row}
        if roles & {"positive", "untreated"}:
            other_controls += 1
        elif is_blank(row["response"]):
            unanswered += is_quantity(row["dose"].text) or "vehicle" in roles
        else:
            kept.append((row, *_dose(row, "vehicle" in roles, heading_unit, numbers)))
    if not kept:
        raise InputError("no_table", "no row has a dose and a response.", _EXPECTED)
    _refuse_mixture([row["compound"] for row, dose, _ in kept if dose and "compound" in row])

    unit = common_unit(given for _, dose, given in kept if dose)
    doses = []
    for row, dose, given in kept:
        if (converted := convert(dose, given, unit) if dose else 0.0) is None:
            raise row["dose"].error("is in another kind of unit than other doses", "Use one unit.")
        doses.append(converted)
    chips = [_chip(row["chip"]) for row, _, _ in kept] if "chip" in columns else None
    if len(set(doses)) > MAX_DOSES or len(set(chips or ())) > MAX_CHIPS:
        raise InputError(
            "file_too_large", f"the limits are {MAX_DOSES} doses and {MAX_CHIPS} chips."
        )
    left_out = {"with no response": unanswered, "of positive or untreated controls": other_controls}
    return DoseTable(
        doses=doses,
        responses=_responses([row["response"] for row, _, _ in kept], numbers),
        chips=chips,
        unit=unit,
        notes=[f"Rows {why}, left out: {count}." for why, count in left_out.items() if count],
    )


def _dose(
    row: dict[str, Cell], is_vehicle: bool, heading_unit: str | None, numbers: NumberReader
) -> tuple[float, str | None]:
    cell = row["dose"]
    if is_vehicle and (not is_quantity(cell.text) or "%" in cell.text + row.get("unit", cell).text):
        return 0.0, None
    if (match := find_dose(cell.text)) and role_named(cell.text.replace(match[0], "")) == "vehicle":
        return 0.0, None
    dose, unit = numbers.dose(cell)
    if unit is None and "unit" in row and not is_blank(row["unit"]):
        unit = unit_named(row["unit"].text) or row["unit"].text
    return dose, unit or heading_unit


def _responses(cells: list[Cell], numbers: NumberReader) -> list[float]:
    quantities = [numbers.quantity(cell) for cell in cells]
    for cell, (_, unit) in zip(cells, quantities, strict=True):
        if unit != quantities[0][1]:
            raise cell.error(f"is in another unit than {cells[0].place}", "Use one unit.")
    return [value for value, _ in quantities]


def _chip(cell: Cell) -> str:
    if is_blank(cell):
        raise cell.error("names no chip", "Name the chip in every row.")
    return compound_key(cell.text)


def _refuse_mixture(names: list[Cell]) -> None:
    for cell in names:
        if compound_key(cell.text) != compound_key(names[0].text):
            raise cell.error(
                f"is another compound than {names[0].place}", "Give each compound its own table."
            )
