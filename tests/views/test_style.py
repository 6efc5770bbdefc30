import matplotlib
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from dolphinlab.views.style import COLOURS, figure, png

NO_FORMULA = r"$\nonsense{$"


def test_our_figures_have_our_look_and_the_users_keep_theirs():
    with matplotlib.rc_context({"image.cmap": "gray", "legend.fontsize": 20, "xtick.labelsize": 20}):
        before = matplotlib.rcParams.copy()
        picture, axes = figure()
        image, bars = axes.imshow([[0, 1]]), axes.bar([0], [1], color="C1", label="bar")
        (line,) = axes.plot([0, 1])
        axes.set(title="A title")
        legend = picture.legend()
        assert png(picture).startswith(b"\x89PNG")
        assert matplotlib.rcParams.copy() == before
        assert Figure().subplots().imshow([[0, 1]]).get_cmap().name == "gray"

    assert image.get_cmap().name == "magma"
    assert (to_hex(line.get_color()), to_hex(bars[0].get_facecolor())) == COLOURS[:2]
    assert axes.get_title("left") == "A title" and not axes.spines["top"].get_visible()
    assert {text.get_fontsize() for text in (*legend.get_texts(), *axes.get_xticklabels())} == {9}


def test_tick_labels_are_never_formulas():
    picture, axes = figure()
    axes.set_xticks(range(20), [NO_FORMULA] * 20)
    png(picture)
    assert [label.get_text() for label in axes.get_xticklabels()] == [NO_FORMULA] * 20
