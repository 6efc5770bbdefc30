"""Controls above a picture that follows them."""

import inspect
from base64 import b64encode
from collections.abc import Callable
from typing import Any

import ipywidgets
from matplotlib.figure import Figure

from dolphinlab.views.showing import paragraph, show_live
from dolphinlab.views.style import png


class Explorer(ipywidgets.VBox):
    """Controls above a picture that follows them; see `widgets.explore`."""

    def __init__(self, draw: Callable[..., Figure | tuple[Figure, str]], controls: dict[str, Any]) -> None:
        defaults = {name: parameter.default for name, parameter in inspect.signature(draw).parameters.items()}
        self.draw = draw
        self.controls = {
            name: _control(name, given, defaults.get(name, inspect.Parameter.empty))
            for name, given in controls.items()
        }
        self.sound = ipywidgets.HTML()
        # Outside any callback, so that an error here fails the cell and with it an unattended run.
        self.image = ipywidgets.Image(value=self._picture(), layout={"max_width": "100%"})
        self.problem = ipywidgets.HTML()
        row = ipywidgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        frame = ipywidgets.Box([self.image], layout={"display": "block"})
        super().__init__([row, self.problem, frame, self.sound])
        for control in self.controls.values():
            control.observe(self._redraw, "value")

    def _picture(self) -> bytes:
        self.sound.value = ""
        picture = self.draw(**{name: control.value for name, control in self.controls.items()})
        if isinstance(picture, tuple):
            picture, self.sound.value = picture
        return png(picture)

    def _redraw(self, _change: Any) -> None:
        try:
            self.image.value = self._picture()
        except Exception as error:  # JupyterLab would bury it in the log console
            self.problem.value = paragraph(f"{type(error).__name__}: {error}", "color: #c0392b")
            self.image.layout.visibility = "hidden"
        else:
            self.problem.value = ""
            self.image.layout.visibility = "visible"

    def _ipython_display_(self) -> None:
        show_live(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        settings = (f"{c.description}: {getattr(c, 'label', c.value)}" for c in self.controls.values())
        still = {"image/png": b64encode(self.image.value).decode(), "text/plain": ", ".join(settings)}
        return super()._repr_mimebundle_(**options) | still


def _control(name: str, given: Any, default: Any) -> ipywidgets.ValueWidget:
    control = ipywidgets.interactive.widget_from_abbrev(given, default)
    if control is None:
        raise TypeError(f"{name}={given!r} is neither a widget, a (low, high, step) tuple nor a list.")
    control.description = control.description or name.replace("_", " ")
    control.style.description_width = "initial"
    control.layout.width = control.layout.width or "360px"
    if hasattr(control, "continuous_update"):
        control.continuous_update = False  # a drag would queue one drawing per pixel
    return control
