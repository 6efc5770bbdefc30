"""Where the notebooks and the data registry lie: inside an installed wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent
NOTEBOOKS = _ROOT / "notebooks"
DATA = _ROOT / "data"
