import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("DOLPHINLAB_DATA")
    if not folder:
        pytest.skip("DOLPHINLAB_DATA does not name the prepared public sets")
    return Path(folder).resolve()
