import pandas as pd

from dolphinlab.views.rules import draw_rules
from dolphinlab.views.style import png


def test_a_rule_is_drawn_with_its_sounds_and_counts():
    rules = pd.DataFrame({"rule": ["$a (b c|d e) .* f$"], "sequences": [12], "shuffled": [1.5]})
    picture = draw_rules(rules)
    chains, bars = picture.axes
    assert [text.get_text() for text in chains.texts] == ["$a", "b", "c", "d", "e", "any", "f$"]
    assert [bar.get_width() for bar in bars.patches] == [12, 1.5]
    assert png(picture).startswith(b"\x89PNG")
    assert "No rule" in draw_rules(rules[:0]).axes[0].get_title("left")
