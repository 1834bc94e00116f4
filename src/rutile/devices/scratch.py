"""Memory that lives for a few launches."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager


class HasScratch(ABC):
    @abstractmethod
    def scratch(self, size: int, stream: int) -> AbstractContextManager[int]:
        """The address of zeroed bytes, for the work that is queued on `stream` inside the `with`. Nothing waits."""
