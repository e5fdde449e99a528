"""Labels made through the API."""


def trap_path(run_id, well, field, trap):
    return f"/runs/{run_id}/wells/{well}/fields/{field}/traps/{trap}"


def whole_worms(daemon, run_id):
    """The paths of the traps in which the model found a whole worm."""
    worms = daemon.get(f"/runs/{run_id}/worms")
    found = (worm for worm in worms if worm["class"] == "full")
    return [trap_path(run_id, worm["well"], worm["field"], worm["trap"]) for worm in found]


def rectangle(left, right, top=34, bottom=54):
    """Its points lie on two slices."""
    corners = [(left, top, 0), (right, top, 0), (right, bottom, 1), (left, bottom, 1)]
    return {"trap_class": "full", "points": [dict(zip("xyz", c, strict=True)) for c in corners]}


def as_person(name):
    return {"Nemascope-Person": name}


def save_label(daemon, path, drawing, person):
    response = daemon.http.put(f"{path}/label", json=drawing, headers=as_person(person))
    assert response.is_success, response.text


def accept_outline(daemon, path, person):
    points = [{"x": x, "y": y, "z": 0} for x, y in daemon.get(path)["model"]["outline"]]
    save_label(daemon, path, {"trap_class": "full", "points": points}, person)
