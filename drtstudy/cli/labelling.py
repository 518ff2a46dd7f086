"""`drtstudy suggest` and `drtstudy audit`."""

import logging
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from drtstudy.cli.console import make_console, make_table, messages_shown, print_table
from drtstudy.cli.init import with_flag_hint
from drtstudy.cli.sheets import check_new_sheet, write_sheet
from drtstudy.datasets import LOADERS
from drtstudy.errors import InputError
from drtstudy.inputs.listing import Listing
from drtstudy.inputs.tables.roles import OF_AN_AUDIT, SOURCE_ROW
from drtstudy.inputs.tables.sheets import FILE
from drtstudy.messages import quoted
from drtstudy.results import Results
from drtstudy.saved_models import load_model
from drtstudy.study.data_options import read_data_options
from drtstudy.workflows.stored_data import stored_listing
from drtstudy.workflows.suggest import suggestions

SUSPECTS_SHOWN = 20


def write_suggestions(
    data: str,
    count: int,
    out: Path,
    given: dict[str, str | None],
    overrides: list[str],
    model: Path | None,
    random: int | None,
    trust_code: bool,
) -> None:
    check_new_sheet(out)
    flags = {key: value for key, value in given.items() if value is not None}
    options = read_data_options({"source": data, **flags}, overrides)
    if options.source in LOADERS:
        raise InputError(f"{data} is built in, and all its rows have labels.")
    answers = Path(options.labels or out)
    if not answers.exists() and answers.resolve() in (out.resolve(), out.resolve().parent):
        options = replace(options, labels=None)  # in the first round
    loaded = load_model(model, trust_code=trust_code) if model else None
    try:
        with messages_shown(logging.INFO):
            found = suggestions(options, count, loaded, random)
    except InputError as error:
        raise with_flag_hint(error) from None
    listing = found.listing
    write_sheet(found.sheet(), out, bool(listing.table and listing.table.semicolons))
    rows = listing.rows
    drawn = int(found.drawn.sum())
    how = "for coverage and the model's doubt" if model else "for coverage"
    lines = [
        f"{rows.origin} has {len(rows.x):,} rows, and {(rows.labels != '').sum():,} have a label.",
        *rows.notes,
        f"Chosen {how}: {len(found.places) - drawn:,} rows. At random, to test on: {drawn:,}.",
    ]
    if len(found.places) < count:
        lines.append("No more rows are left that are not copies of others.")
    print(*lines, sep="\n")
    if not listing.table and rows.names is None:
        advice = "Put their labels into the array y, which has NaN or an empty text for the rest."
        print(f"\nWrote {out}, whose rows count from 0. {advice}", file=sys.stderr)
        return
    flags["labels"] = str(answers)
    flags |= {"label": listing.label} if listing.table else {}
    arguments = [data, *(part for key, value in flags.items() for part in (f"--{key}", value))]
    arguments += (part for each in overrides for part in ("--set", each))
    print(
        f"\nWrote {out}. Fill in its column {quoted(listing.label)}, from the top. "
        f"Next: drtstudy fit {shlex.join(arguments)}",
        file=sys.stderr,
    )


def print_suspects(
    results: Results,
    dataset: str | None,
    data: Path | None,
    out: Path | None,
    trust_code: bool,
) -> None:
    if out:
        check_new_sheet(out)
    with messages_shown(logging.INFO):
        found = results.suspects(dataset, data=data, trust_code=trust_code)
    listing = stored_listing(results.view.ledger, results.view.plan(dataset).name, data)
    sheet = _audit_sheet(found, listing)
    texts = listing.rows.intake.names if listing and listing.rows.intake.text else []
    shown = [name for name in (SOURCE_ROW, FILE, "row", *texts) if name in sheet][:2]
    table = make_table(*shown, "label", "likeliest", ">suspicion")
    for row in sheet.dropna(subset=OF_AN_AUDIT["score"]).head(SUSPECTS_SHOWN).to_dict("records"):
        cells = [row[name] for name in (*shown, OF_AN_AUDIT["label"], OF_AN_AUDIT["suggested"])]
        table.add_row(*(quoted(cell)[1:-1] for cell in cells), f"{row[OF_AN_AUDIT['score']]:.3f}")
    console = make_console()
    print_table(console, table)
    judged = found.dropna()
    console.print(
        f"\nThe model prefers another class for {(judged['label'] != judged['suggested']).sum():,} "
        f"of {len(judged):,} rows. It errs too, so look at each row before you correct it."
    )
    if len(judged) < len(found):
        console.print(f"Rows with no classmate to judge them by: {len(found) - len(judged):,}.")
    if out:
        write_sheet(sheet, out, bool(listing and listing.table and listing.table.semicolons))
        print(f"\nWrote {out}, with every labelled row.", file=sys.stderr)


def _audit_sheet(found: pd.DataFrame, listing: Listing | None) -> pd.DataFrame:
    """Its label column is empty, for corrections. A row of a test file has only its name."""
    verdicts = found.rename(columns=OF_AN_AUDIT).round(4).reset_index()
    if listing is None:
        return verdicts
    rows = listing.rows
    ids = rows.names if rows.positions is None else rows.positions
    places = pd.Index(ids).get_indexer(found.index)
    elsewhere = places < 0
    cells = listing.sheet(places.clip(0)).astype(object).assign(**{listing.label: ""})
    cells[elsewhere] = ""
    cells.loc[elsewhere, SOURCE_ROW if SOURCE_ROW in cells else FILE] = verdicts["row"][elsewhere]
    return pd.concat([cells, verdicts.drop(columns="row")], axis=1)
