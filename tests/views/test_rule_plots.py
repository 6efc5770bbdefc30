import pandas as pd
from matplotlib.colors import to_rgba

from dolphinlab.views.rule_plots import draw_rules
from dolphinlab.views.sound_plots import colour_of
from dolphinlab.views.style import png


def test_a_rule_is_drawn_with_its_sounds_and_counts():
    rules = pd.DataFrame({"rule": ["$a (b c|d e) .* f$"], "sequences": [12], "shuffled": [1.5]})
    picture = draw_rules(rules)
    chains, bars = picture.axes
    assert [text.get_text() for text in chains.texts] == ["$a", "b", "c", "d", "e", "any", "f$"]
    assert [bar.get_width() for bar in bars.patches] == [12, 1.5]
    assert png(picture).startswith(b"\x89PNG")
    assert "No rule" in draw_rules(rules[:0]).axes[0].get_title("left")


def test_patterns_keep_the_colours_of_the_gallery():
    chains, _ = draw_rules(pd.DataFrame({"rule": ["p07 p03"], "sequences": [5], "shuffled": [1]})).axes
    edges = [box.get_edgecolor() for box in chains.patches[1::2]]
    assert edges == [to_rgba(colour_of(name)) for name in ("p07", "p03")]
