import importlib
import importlib.machinery
import subprocess
import sys
from pathlib import Path

import pytest

import streamreg as sr

FOLDER = Path(sr.__file__).parent / "kernels"
KERNELS = sorted(f"{path.parent.name}.{path.stem}" for path in FOLDER.rglob("*.pxd"))


def test_every_module_of_the_kernels_is_among_them_but_for_those_with_no_loop():
    modules = {f"{path.parent.name}.{path.stem}" for path in FOLDER.rglob("[!_]*.py")}
    assert modules - set(KERNELS) == {
        "base.limits",
        "base.pointers",
        "keyed.stacks",
        "text.protocols",
    }


@pytest.mark.parametrize("name", KERNELS)
def test_the_loaded_kernel_is_the_compiled_one(name):
    module = importlib.import_module(f"streamreg.kernels.{name}")
    assert isinstance(module.__loader__, importlib.machinery.ExtensionFileLoader)


@pytest.mark.parametrize("model", [sr.LinearRegression(), sr.LMS()])
def test_a_row_runs_no_python_frame(model):
    metric, calls = sr.metrics.RMSE(window=5), []
    model.learn_one({"a": 1.0}, 2.0)
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    metric.update(3.0, model.predict_one({"a": 2.0}))
    model.learn_one({"a": 2.0}, 3.0)
    sys.setprofile(None)
    assert calls == []


def test_import_loads_no_heavy_library():
    code = "import sys, streamreg; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    heavy = {"kafka", "confluent_kafka", "pandas", "polars", "pyarrow", "scipy", "starlette"}
    assert "streamreg" in loaded
    assert not loaded & {*heavy, "sklearn"}
