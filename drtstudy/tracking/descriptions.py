"""The descriptions that MLflow's interface shows, in Markdown. They link what belongs together."""

import re

from drtstudy.analysis.view import StudyView
from drtstudy.ledger.folder import REPORT_FILE
from drtstudy.reporting.verdict import verdict

LONGEST_VERDICT = 4000  # characters; a tag holds no more than 5,000 on some servers


def of_cell(experiment: str, model_id: str, picked: bool) -> str:
    opening = "Validation picks this cell. " * picked
    link = f"[Its first replicate's model](#/experiments/{experiment}/models/{model_id})"
    return f"{opening}{link} is `models:/{model_id}`."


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
