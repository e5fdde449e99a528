"""Reads a run's results in the forms that tests compare."""

from acquisition.store.records import FieldKey
from analysis.results.csv_text import csv_text


def worms_csv(results):
    return csv_text(results.worms())


def read_trap(results, well, field, trap, channel="brightfield", t=None, z=None):
    """Returns one slice of a trap: by default the sharpest, in the last whole stack."""
    record = results.field_result(well, field).trap(trap)
    stored = results.run.open_field(FieldKey(well, field))
    return record.crop.read(stored, channel, (record.focus_z or 0) if z is None else z, t)
