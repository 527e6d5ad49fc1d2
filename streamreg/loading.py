"""`load`: the model in a saved file, a state folder or an object store."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from streamreg.persist import DamagedFile, read_document
from streamreg.state import Stateful


def load(path: str | os.PathLike[str], model: Any = None, *, allow_pickle: bool = False) -> Any:
    """The model in a saved file, or the newest in a state folder or at a URL such as s3://b/path.

    Its `position` is the one saved with it. Files hold no code, so a model with steps of your own
    is given again as `model`, and filled. So is one of river's, which is a pickle: open it only if
    you trust the file.
    """
    if "://" in os.fspath(path) or Path(path).is_dir():
        from streamreg.engine.checkpoint.store import read_newest
        from streamreg.engine.config.values import named_place

        document = read_newest(named_place("the path", os.fspath(path)))
    else:
        document = read_document(path, only=("model", "position"))
    if not isinstance(document.get("model"), Stateful):
        raise DamagedFile(f"{path} holds no model")
    saved = document["model"]
    if model is not None:
        from streamreg.models.protocol import as_model
        from streamreg.restore import restore

        saved = restore(as_model(model), saved, path, allow_pickle)
        saved = getattr(saved, "regressor", saved)
    saved.position = document.get("position")
    return saved
