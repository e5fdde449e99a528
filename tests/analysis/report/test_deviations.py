from analysis.report.deviations import read_deviations


def test_only_what_departs_from_a_routine_run_is_listed():
    vent = {"event": "pressure", "name": "vented", "message": "Vented."}
    journal = [
        {"event": "action", "action": "start", "actor": "Ana"},
        {"event": "attempt", "well": "A1", "field": 0, "attempt": 1, "flags": ["out_of_focus"]},
        {"event": "field", "well": "A1", "field": 0, "attempt": 2, "flags": []},
        vent,
        {"event": "state", "state": "paused"},
        {"event": "field", "well": "A1", "field": 1, "attempt": 3, "flags": ["dark"]},
        vent,
        {"event": "state", "state": "analyzing"},
    ]
    found = read_deviations([{"time": "2027-01-02T08:00:00+00:00", **entry} for entry in journal])
    assert [(each.where, each.what) for each in found] == [
        ("A1, field 0", "Attempt 1 was set aside: out of focus."),
        ("", "Pressure: Vented."),
        ("", "Run paused."),
        ("A1, field 1", "Kept although flagged: dark."),
    ]
