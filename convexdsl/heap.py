"""Fresh memory costs a tenth as much in huge pages, which NumPy requests for large arrays only."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

T = TypeVar("T")

_HUGE_PAGE_BYTES = 2 << 20
_RESERVED_BYTES = 24 << 20


def prefer_huge_pages() -> None:
    """Freeing the first of these blocks makes glibc take the second from this thread's heap. It
    stays there, untouched and marked for huge pages, and smaller arrays are cut from it."""
    for _ in range(2):
        np.empty(_RESERVED_BYTES, np.uint8)


def in_huge_pages(work: Callable[[], T]) -> T:
    """The marked block starts in small pages, which a spacer steps over."""
    prefer_huge_pages()
    _spacer = np.empty(_HUGE_PAGE_BYTES, np.uint8)
    return work()
