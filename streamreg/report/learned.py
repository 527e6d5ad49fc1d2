"""Which files a saved model has learned, by the checksums in its position."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from streamreg.engine.checkpoint.provenance import files_read
from streamreg.engine.checkpoint.saved import Saved, positions_in
from streamreg.sources.files.resume import Bookmark, former_name
from streamreg.sources.files.stream import STDIN, Stream

# More than this is read again only if it is named, so that a report stays quick.
MOST_BYTES_UNASKED = 256 << 20


class LearnedFiles:
    def __init__(self, saved: Saved, encoding: str) -> None:
        rows, labels = positions_in(saved.position)
        self.bookmarks = files_read(rows)
        self._encoding, self._has_targets = encoding, labels is None
        self._is_whole_record = bool(self.bookmarks) and not saved.origins

    def first_new_line(self, path: str) -> int | None:
        """0 for a file that was not learned, and None if that cannot be told."""
        if path == STDIN or not Path(path).is_file():
            return None
        if bookmark := self._bookmark_of(path, self.bookmarks):
            return int(bookmark["line"])
        # A learned file that was edited since may hold learned rows.
        edited = Path(path).resolve() in {Path(name).resolve() for name in self.bookmarks}
        return 0 if self._is_whole_record and not edited else None

    def still_there(self, folder: Path) -> list[str]:
        """All of the files, if each is unchanged and is where the run found it or in `folder`."""
        size = sum(bookmark["size"] for bookmark in self.bookmarks.values())
        if size > MOST_BYTES_UNASKED or not self._has_targets:
            return []
        found = []
        for name, bookmark in self.bookmarks.items():
            places = (str(p) for p in (Path(name), folder / Path(name).name) if p.is_file())
            found.append(next((p for p in places if self._bookmark_of(p, {name: bookmark})), ""))
        return list(dict.fromkeys(found)) if all(found) else []

    def _bookmark_of(self, path: str, bookmarks: dict[str, Bookmark]) -> Bookmark | None:
        with closing(Stream(path, self._encoding)) as stream:
            name = former_name(stream, bookmarks)
        return None if name is None else bookmarks[name]
