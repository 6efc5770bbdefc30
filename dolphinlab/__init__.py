"""Call repertoires, annotated audio and statistics between contexts, from field recordings."""

from importlib import import_module
from typing import Any

from dolphinlab.caches import provide_kernel_cache
from dolphinlab.errors import InputError

__all__ = ["InputError", "annotate", "classify", "compare", "discover", "export", "reproduce"]

provide_kernel_cache()


def __getattr__(name: str) -> Any:
    # Verbs load on first use, so that `import dolphinlab` and `--help` are instant.
    if name not in __all__:
        raise AttributeError(f"module 'dolphinlab' has no attribute {name!r}")
    module = import_module(f"dolphinlab.commands.{name}")
    return module if name == "classify" else getattr(module, name)
