"""A display that changes in place in a notebook. Rich's own would need ipywidgets."""

import io
from typing import Any

from rich.console import Console, RenderableType

WIDTH = 100


class NotebookDisplay:
    def __init__(self, shown: RenderableType) -> None:
        self._shown = shown
        self._handle: Any = None

    def start(self) -> None:
        from IPython.display import display

        self._handle = display(self._text(self._shown), raw=True, display_id=True)

    def update(self, shown: RenderableType) -> None:
        self._shown = shown
        self.refresh()

    def refresh(self) -> None:
        if self._handle:
            self._handle.update(self._text(self._shown), raw=True)

    def stop(self) -> None:
        if self._handle:
            self._handle.update(self._text(""), raw=True)
        self._handle = None

    @staticmethod
    def _text(shown: RenderableType) -> dict[str, str]:
        text = io.StringIO()
        Console(file=text, force_jupyter=False, width=WIDTH, markup=False, emoji=False).print(shown)
        return {"text/plain": text.getvalue()}
