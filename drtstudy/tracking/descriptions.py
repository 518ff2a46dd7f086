"""The descriptions that MLflow's interface shows on the pages of runs."""

import re

from drtstudy.analysis.view import StudyView
from drtstudy.ledger.folder import REPORT_FILE
from drtstudy.reporting.verdict import verdict

LONGEST_VERDICT = 4000  # characters; a tag holds no more than 5,000 on some servers


def of_cell(model_id: str, picked: bool) -> str:
    """Without Markdown, since a chart's tooltip shows it as it is written."""
    opening = "Validation picks this cell. " * picked
    return f"{opening}Its first replicate's model is models:/{model_id}"


def of_study(view: StudyView, experiment: str, run_id: str, reported: bool) -> str:
    said = "\n\n".join(map(_text, verdict(view)))[:LONGEST_VERDICT]
    report = (
        f"[The report](#/experiments/{experiment}/runs/{run_id}/artifacts/{REPORT_FILE}) has the "
        "figures and tables. Download it to use its links. "
    )
    return f"{report * reported}`results.zip` holds what `drtstudy.load` reads.\n\n{said}"


def _text(words: str) -> str:
    """MLflow's Markdown leaves the backslash standing before some characters."""
    return re.sub(r"[\\`*_\[\]<>&|~#]", lambda found: f"&#{ord(found[0])};", words)
