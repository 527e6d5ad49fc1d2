import tomllib
from pathlib import Path

import streamreg as sr


def test_the_version_is_that_of_the_project():
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    assert sr.__version__ == project["project"]["version"]
