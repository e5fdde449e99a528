import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from typer.testing import CliRunner

from acquisition.base.errors import InputError
from acquisition.simulator.specimen import Appearance, lodge_worm, render_trap
from service.cli.main import app
from tests.support.runs import CHIP

PIXEL_UM = 0.85
WORM = lodge_worm(np.random.default_rng(4), CHIP.trap, 900)


def picture(margins_um=(150, 150), worms=(WORM,), **look):
    x_range_um = (WORM.x_range_um[0] - margins_um[0], WORM.x_range_um[1] + margins_um[1])
    trap = render_trap(CHIP.trap, worms, Appearance(**look), x_range_um, PIXEL_UM, 4)
    counts = np.random.default_rng(0).poisson(4000 * trap.transmission) * 5
    return counts.astype(np.uint16), trap.mask > 0.5


def segment(out, *images, pixel_size_um=PIXEL_UM):
    arguments = ["segment", *images, "--pixel-size-um", pixel_size_um, "--out", out]
    return CliRunner().invoke(app, list(map(str, arguments)))


def dice(mask_file, truth):
    mask = tifffile.imread(mask_file) > 0
    assert mask.shape == truth.shape
    return 2 * np.sum(mask & truth) / (mask.sum() + truth.sum())


def test_every_ordinary_tiff_gives_the_same_worm(tmp_path):
    plane, truth = picture()
    grey = (plane // 100).clip(0, 255).astype(np.uint8)
    stack = np.stack([cv2.GaussianBlur(plane, (0, 0), 0.1 + abs(z - 3)) for z in range(5)])
    forms = {
        "plane": (plane, {}),
        "upright": (plane.T, {}),
        "8 bit µ": (grey, {"compression": "lzw"}),
        "float": (plane / 65535 - 0.2, {"byteorder": ">"}),
        "rgb": (np.dstack([grey] * 3), {"photometric": "rgb"}),
        "rgba": (np.dstack([grey] * 3 + [np.full_like(grey, 255)]), {"photometric": "rgb"}),
        "inverted": (255 - grey, {"photometric": "miniswhite"}),
        "palette": (255 - grey, {"colormap": np.tile(np.arange(65535, -1, -257, "u2"), (3, 1))}),
        "rgb.ome": (np.dstack([grey] * 3), {"photometric": "rgb"}),
        "stack": (stack, {}),
        "three": (stack[2:], {"photometric": "rgb", "planarconfig": "separate"}),
        "fiji": (stack.swapaxes(1, 2), {"imagej": True}),
        "lapse.ome": (np.stack([stack * 0, stack]), {"metadata": {"axes": "TZYX"}}),
    }
    for name, (pixels, options) in forms.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, **options)
    for page in stack:
        tifffile.imwrite(tmp_path / "pages.tif", page, append=True)
    images, out = sorted(tmp_path.iterdir()), tmp_path / "out" / "masks"

    assert segment(out, *images).exit_code == 0
    worms = pd.read_csv(out / "worms.csv")
    assert worms["file"].tolist() == [image.name for image in images]
    assert worms["length_um"].tolist() == pytest.approx([900] * len(images), rel=0.03)
    assert worms["volume_um3"].isna().all()
    for image in images:
        upright = image.stem in ("upright", "fiji")
        assert dice(out / f"{image.stem}.mask.tif", truth.T if upright else truth) > 0.95


@pytest.mark.parametrize("look", [{"larvae_per_mm": 0}, {}], ids=["clean", "a larva on its tip"])
def test_a_worm_that_fills_the_picture_is_whole_and_one_that_leaves_it_is_not(tmp_path, look):
    tight, truth = picture((4, 4), **look)
    pictures = {
        "tight": tight[50:-50],
        "cut": picture((-300, 150))[0],
        "none": picture(worms=())[0],
    }
    for name, pixels in pictures.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    assert segment(tmp_path, *(tmp_path / f"{name}.tif" for name in pictures)).exit_code == 0
    worms = pd.read_csv(tmp_path / "worms.csv")
    assert worms["class"].tolist() == ["full", "partial", "empty"]
    assert worms["length_um"].tolist() == pytest.approx([900, np.nan, np.nan], 0.03, nan_ok=True)
    assert dice(tmp_path / "tight.mask.tif", truth[50:-50]) > 0.95
    assert not tifffile.imread(tmp_path / "none.mask.tif").any()


def test_a_worm_cut_by_the_long_edge_is_partial_and_one_close_to_it_is_whole(tmp_path):
    def cropped(pixels, truth, above_px, below_px):
        rows = np.flatnonzero(truth.any(axis=1))
        return pixels[rows[0] - above_px : rows[-1] + 1 + below_px]

    level = picture((100, 100))
    slanted = [ndimage.rotate(each * 1.0, 6, order=1, mode="nearest") for each in level]
    pictures = {
        "close": cropped(*level, 2, 2),
        "touching": cropped(*level, 0, 0),
        "flank cut": cropped(*level, 9, -12),
        "flank cut upright": cropped(*level, -12, 9).T,
        "tip cut": cropped(slanted[0], slanted[1] > 0.5, -25, 9),
    }
    for name, pixels in pictures.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    assert segment(tmp_path, *(tmp_path / f"{name}.tif" for name in pictures)).exit_code == 0
    worms = pd.read_csv(tmp_path / "worms.csv")
    assert worms["class"].tolist() == ["full"] * 2 + ["partial"] * 3
    assert worms["length_um"][:2].tolist() == pytest.approx([900, 900], rel=0.03)
    assert worms["length_um"][2:].isna().all()
    assert "tip_at_edge" not in str(worms["flags"][0])


def test_bad_files_are_named_and_the_rest_are_measured(tmp_path):
    plane, _ = picture()
    tifffile.imwrite(tmp_path / "good.tif", plane)
    tifffile.imwrite(tmp_path / "channels.tif", np.stack([plane, plane // 50]), imagej=True)
    tifffile.imwrite(tmp_path / "nan.tif", plane * np.nan)
    (tmp_path / "torn.tif").write_bytes((tmp_path / "good.tif").read_bytes()[:5000])
    (tmp_path / "text.tif").write_text("not a picture")
    images = [*sorted(tmp_path.iterdir()), tmp_path / "absent.tif"]
    done = segment(tmp_path / "out", *images)
    assert done.exit_code == 1
    assert [image.stem for image in images if image.name not in done.stderr] == ["good"]
    worms = pd.read_csv(tmp_path / "out" / "worms.csv")
    assert (len(worms), worms.dropna(subset="class")["file"].tolist()) == (6, ["good.tif"])


def test_nothing_is_written_for_clashing_names_or_an_impossible_pixel_size(tmp_path):
    out = tmp_path / "out"
    for done in (
        segment(out, tmp_path / "a" / "w.tif", tmp_path / "b" / "W.tiff"),
        segment(out, out / "w.tif", out / "w.mask.tif"),
        segment(out, tmp_path / "w.tif", pixel_size_um=0),
        segment(out, tmp_path / "w.tif", pixel_size_um="nan"),
    ):
        assert isinstance(done.exception, InputError)
    assert not out.exists()


def test_a_corrected_mask_is_never_overwritten(tmp_path):
    tifffile.imwrite(image := tmp_path / "w.tif", picture()[0])
    assert [segment(tmp_path / "out", image).exit_code for _ in range(2)] == [0, 0]
    with tifffile.TiffFile(mask_file := tmp_path / "out" / "w.mask.tif") as tiff:
        mask, notes = tiff.asarray(), {"Info": tiff.imagej_metadata["Info"]}
    mask[0, 0] = 255
    tifffile.imwrite(mask_file, mask, imagej=True, metadata=notes)  # Fiji keeps the notes
    assert segment(tmp_path / "out", image).exception.code == "mask_edited"
    assert np.array_equal(tifffile.imread(mask_file), mask)
