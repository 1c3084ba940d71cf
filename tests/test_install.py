"""The set-up script, with a stand-in for pip, since a real installation takes minutes and a network."""

import sys
import tomllib

import pytest

import install


@pytest.fixture
def pip_calls(monkeypatch):
    """Runs the script on a machine like this, and returns the arguments of each `pip install`."""

    def run(*arguments, system="linux", gpu=False, version=(3, 11), failing=("+cpu",)):
        calls = []

        def python(*words, **options):
            calls.append(" ".join(words))
            return not any(each in calls[-1] for each in failing)

        with monkeypatch.context() as patch:
            patch.setattr(install, "python", python)
            patch.setattr(install, "has_nvidia_gpu", lambda: gpu)
            patch.setattr(install.venv, "create", lambda *folder, **options: None)
            for name, value in {
                "platform": system,
                "version_info": version,
                "argv": ["install.py", *arguments],
            }.items():
                patch.setattr(sys, name, value)
            install.main()
        return [each for each in calls if " install " in each]

    return run


def test_only_linux_with_no_gpu_goes_to_pytorchs_index(pip_calls):
    mirror, index, rest = pip_calls()
    assert mirror.endswith("+cpu") and "--index-url" not in mirror + rest
    assert f"--no-deps --retries 1 --timeout 20 --index-url {install.CPU_INDEX} torch==" in index
    assert pip_calls(failing=()) == [mirror, rest]
    assert pip_calls(failing=["--no-deps"])[-1] == rest
    for others in (
        pip_calls(gpu=True),
        pip_calls(system="darwin"),
        pip_calls(system="win32"),
        pip_calls("--torch", "pypi"),
    ):
        assert others == [rest]


def test_the_script_takes_the_pythons_that_the_wheel_does(pip_calls):
    wanted = tomllib.loads((install.ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"][
        "requires-python"
    ]
    assert wanted == f">=3.{install.OLDEST[1]},<3.{install.NEWEST[1] + 1}"
    assert "constraints.txt" not in " ".join(pip_calls(version=install.NEWEST))
    with pytest.raises(SystemExit, match=r"and this is 3\.10"):
        pip_calls(version=(3, 10))
    with pytest.raises(SystemExit, match="failed"):
        pip_calls(failing=["--editable"])
