import json
import shutil

import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from acquisition.base.errors import InputError
from analysis.network.model_file import SHIPPED_WEIGHTS, Architecture, ModelRecord, read_model_info
from analysis.network.storage import load_network, save_network
from analysis.network.unet import WormNet
from tests.support.commands import output_of
from tests.support.label_folders import PIXEL_UM, write_labels
from tests.support.shapes import write_arc


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """From a laboratory that draws its outlines 5 µm outside the body."""
    folder = tmp_path_factory.mktemp("labels") / "lab"
    write_labels(folder, ["full"] * 8, lambda mask: ndimage.binary_dilation(mask, iterations=3))
    return folder, "--pixel-size-um", PIXEL_UM, "--rig", "bench"


def test_finetuning_learns_the_labs_outlines_and_is_tested_on_other_worms(labels, tmp_path):
    out = tmp_path / "adapted"
    assert "Held out: 2 traps" in output_of("finetune", *labels, "--out", out, "--epochs", 20)
    model = out / "model.safetensors"
    summary = json.loads((out / "evaluation" / "summary.json").read_text())
    assert summary["comparison"]["mean_dice_gain"] > 0.02
    info = read_model_info(model)
    assert (info.name, info.evaluated_on_rigs) == ("adapted", ())
    assert [(each.rig, each.outlines) for each in info.evaluations] == [("bench", 2)]
    assert summary["models"][0]["model"]["sha256"] == info.sha256

    text = output_of("evaluate", *labels, "--out", tmp_path, "--against", model)
    assert "6 more were trained on" in text
    assert "Wilcoxon" in text
    assert len(pd.read_csv(tmp_path / "traps.csv")) == 4
    assert (tmp_path / "worst.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_marks_a_copy_and_leaves_the_model(labels, tmp_path):
    before = read_model_info(SHIPPED_WEIGHTS)
    output_of("evaluate", *labels, "--out", tmp_path, "--save-as", tmp_path / "checked.safetensors")
    [evaluation] = read_model_info(tmp_path / "checked.safetensors").evaluations
    assert (evaluation.rig, evaluation.outlines) == ("bench", 8)
    assert read_model_info(SHIPPED_WEIGHTS) == before


def test_train_on_labels_and_resume_on_no_others(labels, tmp_path):
    assert "Held out: 1 traps" in output_of("train", *labels, "--out", tmp_path, "--epochs", 1)
    assert pd.read_csv(tmp_path / "epochs.csv")["validation_score"].notna().all()

    moved = shutil.copytree(labels[0], tmp_path / "moved")
    resume = ("train", moved, *labels[1:], "--out", tmp_path, "--resume", "--epochs", 1)
    assert "Held out: 1 traps" in output_of(*resume)
    with pytest.raises(InputError, match="other labels or from another model"):
        output_of(*resume, "--start-from", SHIPPED_WEIGHTS)
    mask = tifffile.imread(moved / "t0.mask.tif")
    tifffile.imwrite(moved / "t0.mask.tif", ndimage.grey_erosion(mask, 3))
    with pytest.raises(InputError, match="other labels or from another model"):
        output_of(*resume)


def test_train_on_simulated_traps_and_resume(tmp_path):
    command = ("train", "--simulate", 1, "--planes", 1, "--window-um", 200, "--out", tmp_path)
    output_of(*command, "--epochs", 1)
    output_of(*command, "--epochs", 2, "--resume")
    assert list(pd.read_csv(tmp_path / "epochs.csv")["epoch"]) == [1, 2]
    assert read_model_info(tmp_path / "model.safetensors").planes == 1


@pytest.mark.parametrize(
    ("pixel_size_um", "cause"),
    [(1, "cannot be read as a picture"), (11.7, "the limit is 2000 µm"), ("inf", "at most 20 µm")],
)
def test_bad_photographs_are_refused_before_anything_is_written(tmp_path, pixel_size_um, cause):
    write_arc(tmp_path)
    (tmp_path / "masks" / "é_1_02.png").write_text("not a picture")
    photographs = ("--worm-photographs", tmp_path, "--pixel-size-um", pixel_size_um)
    with pytest.raises(InputError, match=cause):
        output_of("train", "--simulate", 1, *photographs, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_training_from_a_model_keeps_its_architecture_and_records_its_data(tmp_path):
    write_arc(tmp_path)
    fast, start = Architecture.of_preset("fast"), tmp_path / "start.safetensors"
    plain = fast.model_copy(update={"context_blocks": 0})
    save_network(WormNet(plain), ModelRecord(name="plain", architecture=plain), start)
    settings = ("--simulate", 1, "--epochs", 1, "--window-um", 200)
    photographs = ("--worm-photographs", tmp_path, "--pixel-size-um", 1)
    output_of("train", "--start-from", start, *settings, *photographs, "--out", tmp_path)
    record = load_network(tmp_path / "model.safetensors")[1]
    assert record.architecture == plain
    assert "with 1 real worms" in record.history[-1]
    assert '"window_um":200' in record.history[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "either folders of labels or --simulate"),
        (("--simulate", 1, "--planes", 2), "planes must be odd"),
        (("--simulate", 1, "--learning-rate", "nan"), "learning_rate"),
        (("--simulate", 1, "--worm-photographs", "."), "needs --simulate and --pixel-size-um"),
        (("nowhere",), "is not a folder"),
    ],
)
def test_bad_settings_are_named(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        output_of("train", "--out", tmp_path, *arguments)


def test_too_few_labels_are_refused_before_anything_is_written(tmp_path):
    write_labels(tmp_path / "lab", ["full", "empty"])
    with pytest.raises(InputError, match="at least 5"):
        output_of(
            "finetune", tmp_path / "lab", "--pixel-size-um", PIXEL_UM, "--out", tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()
