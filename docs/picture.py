"""Draw the README's picture from the real set wild-whistles: python docs/picture.py"""

from pathlib import Path

from dolphinlab import Study
from dolphinlab.datasets.public import public_set

SPAN_S = 6

study = Study.discover(public_set("wild-whistles"))
whistles = study.calls.query("kind == 'tonal'")
busiest = whistles.groupby(["file", whistles["onset_s"] // SPAN_S])["duration_s"].sum().idxmax()
picture = study.plot(busiest[0], busiest[1] * SPAN_S, (busiest[1] + 1) * SPAN_S)
picture.savefig(Path(__file__).with_suffix(".png"), dpi=150)
