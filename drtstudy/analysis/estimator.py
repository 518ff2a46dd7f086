"""The settings that a study chose, as a scikit-learn Pipeline. This alone here loads torch."""

from sklearn.pipeline import Pipeline

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from drtstudy.ledger.header import Header
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import pick_winner
from drtstudy.models.pipeline import pipeline_of


def chosen_pipeline(
    header: Header,
    cells: list[CellStatus],
    method: str | None,
    dataset: str | None,
    trust_code: bool,
) -> Pipeline:
    winner = pick_winner(header, cells, method, dataset)
    code = {path: text for part in winner.cell.method.code.values() for path, text in part.items()}
    if code and not trust_code:
        raise InputError(
            f"{winner.cell.name} is a plug-in, whose Python code is stored with the study. "
            "Pass trust_code=True to run it."
        )
    facts = header.data[winner.cell.dataset]
    reader = RowReader(facts.shape, facts.channels_last, InputSchema.from_json(facts.intake))
    return pipeline_of(winner.record.spec, reader, facts.classes, code, winner.record.facts)
