import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_folders_and_no_keys(tmp_path_factory):
    """No test touches the user's projects, caches, choices or keys."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name
            for name in os.environ
            if name.startswith(("OPENAI_", "AZURE_OPENAI_", "VERBICL_")) or name.endswith("_API_KEY")
        ]:
            patch.delenv(name)
        patch.setenv("VERBICL_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("VERBICL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("VERBICL_CONFIG", str(tmp_path_factory.mktemp("config")))
        patch.setenv("VERBICL_TRUSTED_HOSTS", "127.0.0.1")  # where the tests' own servers listen
        yield


@pytest.fixture(autouse=True)
def own_main_module():
    """Streamlit's AppTest leaves the app as `__main__`, which a later test's child process would then run."""
    main = sys.modules["__main__"]
    yield
    sys.modules["__main__"] = main


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and real export files, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the shared folder is absent")
    return folder
