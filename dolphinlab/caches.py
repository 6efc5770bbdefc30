"""Where numba keeps compiled kernels. With nowhere to keep them, it refuses even to define one."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def provide_kernel_cache() -> None:
    """Give numba a temporary folder if none of its own choices can be written to."""
    beside_the_code = Path(__file__).with_name("__pycache__")
    if os.environ.get("NUMBA_CACHE_DIR") or _can_write(beside_the_code):
        return
    if _can_write(platformdirs.user_cache_path("numba", appauthor=False, opinion=False)):
        return
    # A new and private folder, since numba runs whatever it finds there.
    folder = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="dolphinlab-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    from numba.core.config import reload_config  # slow to import

    reload_config()  # the user's program may have imported numba before us
