"""The sampler's progress bar."""

import sys
import threading

from tqdm import tqdm


def shows_progress(shown: bool | None) -> bool:
    """In a terminal or a notebook, and not in a log, unless `shown` says otherwise."""
    if shown is None:
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return shown


class Progress(tqdm):
    def __init__(self, total: int, shown: bool | None) -> None:
        shown = shows_progress(shown)
        self._counting = threading.Lock()
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
        super().__init__(desc="Compiling:", total=total, disable=not shown, leave=False, bar_format=layout)

    def advance(self, transitions: int) -> None:
        with self._counting:
            self.update(transitions)

    def extend(self, transitions: int, description: str) -> None:
        self.total += transitions
        self.set_description(description)
