"""Call repertoires, annotated audio and statistics between contexts, from field recordings.

In a notebook, start with `Study.discover(audio, Settings(...))`. The verbs do what the commands do.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dolphinlab.caches import provide_kernel_cache
from dolphinlab.errors import InputError

if TYPE_CHECKING:  # for editors, which do not run __getattr__
    from dolphinlab.commands import classify
    from dolphinlab.commands.annotate import annotate
    from dolphinlab.commands.compare import Findings, compare
    from dolphinlab.commands.discover import discover
    from dolphinlab.commands.evaluate import evaluate
    from dolphinlab.commands.export import export
    from dolphinlab.commands.reproduce import reproduce
    from dolphinlab.commands.search import search
    from dolphinlab.settings import Settings
    from dolphinlab.study import Study

__all__ = [
    "Findings", "InputError", "Settings", "Study",
    "annotate", "classify", "compare", "discover", "evaluate", "export", "reproduce", "search",
]  # fmt: skip
_CLASSES = {"Findings": "commands.compare", "Settings": "settings", "Study": "study"}

provide_kernel_cache()


def __getattr__(name: str) -> Any:
    # Each loads on first use, so that `import dolphinlab` and `--help` are instant.
    if name not in __all__:
        raise AttributeError(f"module 'dolphinlab' has no attribute {name!r}")
    module = import_module(f"dolphinlab.{_CLASSES.get(name, f'commands.{name}')}")
    return module if name == "classify" else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
