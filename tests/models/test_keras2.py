"""Files that tf_keras 2.21 wrote, against the outputs that it gave."""

import shutil
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from zoo.models.keras2 import load_h5

SAVED = Path(__file__).parents[1] / "saved"
GIVEN = np.load(SAVED / "keras2.npz")


def test_a_sequential_model_with_hard_sigmoid_gates(tmp_path):
    model = load_h5(SAVED / "keras2-sequential.h5")
    assert_allclose(model(GIVEN["ids"]), GIVEN["sequential"], atol=1e-5)
    assert model.get_layer("lstm").cell.kernel_regularizer.l2 == pytest.approx(0.01)
    model.save(tmp_path / "m.keras")
    again = keras.saving.load_model(tmp_path / "m.keras")
    assert_allclose(again(GIVEN["ids"]), GIVEN["sequential"], atol=1e-5)


def test_an_encoder_and_decoder_with_a_nested_model():
    model = load_h5(SAVED / "keras2-functional.h5")
    assert_allclose(model([GIVEN["x"], -GIVEN["x"]]), GIVEN["functional"], atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"SpatialDropout1D"', '"Lambda"', "class Lambda"),
        ('"activation": "tanh"', '"activation": "print"', "activation print"),
        ('"L2"', '"Mine"', "object of its own"),
        ('"time_major": false', '"time_major": true', "time_major"),
        ('"units": 2', '"units": 200000', "no weight fits"),
        ('"layers"', "layers", "damaged"),
    ],
)
def test_what_is_not_standard_is_refused(old, new, message, tmp_path):
    path = shutil.copy(SAVED / "keras2-sequential.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace(old, new)
    with pytest.raises(ValueError, match=message):
        load_h5(path)


def test_weights_in_another_file_are_refused(tmp_path):
    path = shutil.copy(SAVED / "keras2-sequential.h5", tmp_path)
    other = shutil.copy(path, tmp_path / "other.h5")
    with h5py.File(path, "r+") as file:
        del file["model_weights/lstm"]
        file["model_weights/lstm"] = h5py.ExternalLink(other, "model_weights/lstm")
    with pytest.raises(ValueError, match="a link"):
        load_h5(path)
