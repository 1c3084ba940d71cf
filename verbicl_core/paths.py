"""Where the app, the user's projects and the caches live."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent
# A wheel carries app.py, pages/ and data/ inside the package; a checkout has them beside it.
APP_ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
DATA = APP_ROOT / "data"

SUFFIX = ".verbicl"
# SQLite's side files are never opened, since closing one would drop this process's locks on it.
SIDE_FILES = ("-wal", "-shm", "-journal")


def home() -> Path:
    """Returns the folder of project files that the app lists."""
    return Path(os.environ.get("VERBICL_HOME") or platformdirs.user_data_dir("verbicl"))


def cache() -> Path:
    """Returns the folder for what can be computed or downloaded again."""
    return Path(os.environ.get("VERBICL_CACHE") or platformdirs.user_cache_dir("verbicl"))


def config() -> Path:
    """Returns the folder for this user's name and the servers that they have confirmed."""
    return Path(os.environ.get("VERBICL_CONFIG") or platformdirs.user_config_dir("verbicl"))
