"""What a user should know about how the tables were read."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import DataWarning


@dataclass
class Notes:
    """Sentences for `Graph.notes`, of which some are also warnings."""

    all: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: For each file, kind of line and severity: how many were skipped, and the first of them.
    _skipped: dict[tuple[str, str, bool], tuple[int, str]] = field(default_factory=dict)

    def add(self, text: str, *, warn: bool = False) -> None:
        """Keep a note. `warn` is for one that changes results and may not be what was meant."""
        self.all.append(text)
        if warn:
            self.warnings.append(text)

    def skip(self, where: str | Path, kind: str, count: int, first: str, *, warn: bool) -> None:
        """Count lines of a file that were not read. `first` says where the first of them is."""
        before, first = self._skipped.get((str(where), kind, warn), (0, first))
        self._skipped[str(where), kind, warn] = before + count, first

    def finish(self) -> tuple[str, ...]:
        """Raise the warnings at the line that called the reader, and return every note."""
        for (where, kind, warn), (count, first) in self._skipped.items():
            lines = f"1 {kind}:" if count == 1 else f"{count:,} {kind}s, the first being"
            self.add(f"In {where}, skipped {lines} {first}.", warn=warn)
        for text in self.warnings:
            warnings.warn(text, DataWarning, stacklevel=3)
        return tuple(self.all)
