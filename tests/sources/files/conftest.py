from dataclasses import dataclass, field

import pytest

from streamreg.sources.files import FileOptions, FileSource, stream
from streamreg.sources.source import Fields


@dataclass
class Result:
    """All that a source gave, as plain lists."""

    x: list = field(default_factory=list)
    y: list = field(default_factory=list)
    w: list = field(default_factory=list)
    t: list = field(default_factory=list)
    tags: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    raw: list = field(default_factory=list)
    rejects: list = field(default_factory=list)
    ignored: list = field(default_factory=list)
    source: FileSource = None

    @property
    def reasons(self):
        return [(reject.offset, reject.reason) for reject in self.rejects]

    def add(self, batch):
        for row in range(len(batch.x)):
            x = dict(zip(batch.x.names, batch.x.values[row].tolist(), strict=True))
            self.x.append(x | _texts(batch.x.text, row))
            self.tags.append(_texts(batch.tags, row))
            self.raw.append(batch.raw(row))
        self.y += [None if y != y else y for y in batch.y.ravel().tolist()]
        self.w += [] if batch.w is None else batch.w.tolist()
        self.t += [] if batch.t is None else batch.t.tolist()
        self.lines += batch.offsets.tolist()
        self.rejects += batch.rejects
        self.ignored += batch.ignored.items()


def _texts(columns, row):
    return {name: column.labels[column.codes[row]] for name, column in columns.items()}


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def read():
    def read(paths, *, start=None, optional_targets=False, options=None, **roles):
        source = FileSource(
            paths,
            Fields(**{"targets": ("y",), **roles}),
            start=start,
            options=FileOptions(**options or {}),
            optional_targets=optional_targets,
        )
        result = Result(source=source)
        try:
            while True:
                if batch := source.read(5):
                    result.add(batch)
        except EOFError:
            return result
        finally:
            source.close()

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_BYTES", 61)
