import numpy as np
import pytest
from scipy.signal import welch

from dolphinlab.datasets.animals import VOICES, animal_set
from dolphinlab.errors import InputError


@pytest.mark.parametrize("animal", VOICES)
def test_each_fold_holds_each_species_at_its_pitch(animal):
    clips = animal_set(animal)
    assert (clips.groupby(["species", "fold"]).size() == 1).all() and clips["file"].is_unique
    for species, own in clips.groupby("species"):
        hz, power = welch(np.hstack(list(own["samples"])), own["rate_hz"].iloc[0])
        contour_hz = 1000 * np.array(VOICES[animal][species].contour_khz)
        assert 0.7 * contour_hz.min() < hz[(power * hz).argmax()] < 1.3 * contour_hz.max()
    assert max(np.abs(samples).max() for samples in clips["samples"]) < 1


def test_the_seed_decides():
    first, again, other = (animal_set("insects", seed=seed)["samples"][0] for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_a_misspelt_source_is_refused():
    with pytest.raises(InputError, match="'simulated' or 'public'"):
        animal_set("frogs", "real")


def test_a_public_set_out_of_reach_gives_way_with_a_message(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("DOLPHINLAB_DATA", str(tmp_path / "nowhere"))
    assert not animal_set("insects", "public")["real"].any()
    assert "Simulated insects stand in" in capsys.readouterr().out
