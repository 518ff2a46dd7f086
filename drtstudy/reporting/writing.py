"""Writes a report's files. Light to import, so that a current report costs nothing."""

import base64
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from drtstudy.analysis.view import BaseResults
from drtstudy.display.formatting import check_choice
from drtstudy.errors import InputError
from drtstudy.ledger.files import write_atomically
from drtstudy.ledger.folder import REPORT_FILE, Ledger

FIGURE_FORMATS = ("svg", "pdf", "png")
_PRIVATE = b"(?:embeddings|examples)"  # the sections that show rows of the data
_OF_ROWS = rb'(?s)<section id="%b-.*?</section>|<a href="#%b-1">.*?</a>' % (_PRIVATE, _PRIVATE)
_NOTICE = (
    b'<aside id="framed" hidden>MLflow shows this report in a frame, where its links do not work. '
    b"To use them, download the file with the button above it, and open that.</aside>"
)
_NOTICE_SCRIPT = b'document.getElementById("framed").hidden = self === top'
LIST_FILE = ".written"  # so that a later report removes its own stale files, and no others


def write_report(
    results: BaseResults, path: str | os.PathLike[str] | None = None, *, figures: str = "svg"
) -> Path:
    """Write a study's report as one HTML file, which needs neither the network nor the data.

    The figures, tables and chosen settings also go into a folder beside it, which for
    `report.html` is `report-files`. An earlier report of the same name is replaced. It shows some
    rows of the data, unless the study has `data.in_report: false`.

    Parameters
    ----------
    results : Results
        The study, which need not be finished.
    path : str or path, optional
        The file to write, ending in `.html` or `.htm`. By default it is `report.html` in the study
        folder. Give one for results from MLflow, since their folder is temporary.
    figures : {"svg", "pdf", "png"}, default="svg"
        The format of the figures in the folder beside the report.

    Returns
    -------
    pathlib.Path
        The path of the HTML file.

    Raises
    ------
    InputError
        If `path` has another ending, or `figures` is not one of the formats.

    Examples
    --------
    >>> path = drtstudy.write_report(results, "wine.html")
    >>> path.name
    'wine.html'
    >>> (path.parent / "wine-files" / "figures").is_dir()
    True
    """
    check_choice("figures", figures, FIGURE_FORMATS)
    path = results.view.ledger.folder / REPORT_FILE if path is None else Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report's name must end in .html.")
    from drtstudy.reporting.page import Page

    page = Page(results, figures)
    folder = path.with_name(f"{path.stem}-files")
    html = page.html()
    _remove_stale(folder, set(page.files))
    write_atomically(folder / LIST_FILE, "\n".join(page.files).encode())
    for file in page.files.values():
        write_atomically(folder / file.path, file.content)
    write_atomically(path, html.encode())
    return path


def report_is_current(ledger: Ledger) -> bool:
    try:
        with (ledger.folder / REPORT_FILE).open("rb") as file:
            return ledger.stamp.encode() in file.read(1000)
    except OSError:
        return False


def report_for_a_frame(ledger: Ledger, with_examples: bool) -> bytes:
    """For a page that shows it in a frame, where no link works. There, and only there, it says so.

    The same file is what that page offers for download, so only a script can tell where it is.
    """
    digest = base64.b64encode(hashlib.sha256(_NOTICE_SCRIPT).digest())
    policy = b"default-src 'none';"
    html = (ledger.folder / REPORT_FILE).read_bytes()
    html = html.replace(policy, b"%b script-src 'sha256-%b';" % (policy, digest), 1)
    html = html.replace(b"<body>", b"<body>%b<script>%b</script>" % (_NOTICE, _NOTICE_SCRIPT), 1)
    return html if with_examples else re.sub(_OF_ROWS, b"", html)


def _remove_stale(folder: Path, kept: set[str]) -> None:
    with suppress(OSError):
        stale = set((folder / LIST_FILE).read_text().splitlines()) - kept
        for path in folder.glob("*/*"):
            if path.relative_to(folder).as_posix() in stale:
                path.unlink()
