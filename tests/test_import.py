import subprocess
import sys

import streamreg as sr
from streamreg import state


def output_of(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()


def test_every_kind_can_be_loaded_after_a_bare_import(tmp_path):
    sr.save(sr.features.Polynomial(2) | sr.LMS(), tmp_path / "model")
    code = (
        "import sys, streamreg as sr; print(type(sr.load(sys.argv[1])).__name__, *sr.state.kinds())"
    )
    loaded, *found = output_of(code, str(tmp_path / "model"))
    ours = {kind for kind, cls in state.kinds().items() if cls.__module__.startswith("streamreg.")}
    assert loaded == "Pipeline"
    assert set(found) == ours


def test_the_import_leaves_slow_modules_for_their_first_use():
    modules = output_of("import sys, streamreg; print(*sys.modules)")
    assert not {"numpy.ma", "streamreg.features", "streamreg.training"} & set(modules)


def test_every_public_name_is_listed_and_found():
    assert set(sr.__all__) <= set(dir(sr))
    assert all(getattr(sr, name) is not None for name in sr.__all__)
