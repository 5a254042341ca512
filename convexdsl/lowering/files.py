"""The files that one set of values has read."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from convexdsl.errors import Source
from convexdsl.heap import prefer_huge_pages
from convexdsl.lowering import sources
from convexdsl.model import Load

_LARGE_BYTES = 1 << 20


class Files:
    """Each is read once, so that an answer is worked out from the data that was solved."""

    def __init__(self, source: Source | None) -> None:
        self._source = source
        self._versions: dict[Path, Any] = {}  # of those that the model's text names
        self._contents: dict[Load | str, Any] = {}  # by load, or by the name that a file fills

    def inherit(self, previous: "Files", replaced: Iterable[str]) -> None:
        """Another thread may be adding to them, so the versions are copied last."""
        self._contents = previous._contents.copy()
        for name in replaced:
            self._contents.pop(name, None)
        self._versions = previous._versions.copy()

    def are_unchanged(self) -> bool:
        versions = self._versions
        return not versions or all(sources.version(p) == v for p, v in versions.copy().items())

    def path(self, load: Load) -> Path:
        """Of a file that is about to be read."""
        path = sources.path_of(load, self._source)
        self._versions.setdefault(path, sources.version(path))
        if os.path.isfile(path) and os.path.getsize(path) > _LARGE_BYTES:
            prefer_huge_pages()
        return path

    def content(self, load: Load) -> Any:
        return self.once(load, lambda: sources.read_part(load, self.path(load)))

    def once(self, key: Load | str, read: Callable[[], Any]) -> Any:
        if key not in self._contents:
            self._contents[key] = read()
        return self._contents[key]
