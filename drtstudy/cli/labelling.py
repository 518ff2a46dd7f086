"""`drtstudy suggest` and `drtstudy audit`."""

import itertools
import logging
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
from rich.table import Table

from drtstudy.cli.console import make_console, make_table, messages_shown, print_table
from drtstudy.cli.init import with_flag_hint
from drtstudy.cli.sheets import check_new_sheet, write_sheet
from drtstudy.datasets import LOADERS
from drtstudy.errors import InputError
from drtstudy.inputs.listing import Listing
from drtstudy.inputs.tables.roles import OF_AN_AUDIT, SOURCE_ROW, names_a_group
from drtstudy.inputs.tables.sheets import FILE
from drtstudy.messages import listed, quoted
from drtstudy.results import load
from drtstudy.study.data_options import read_data_options
from drtstudy.workflows.origins import model_at, origin_of, version_of
from drtstudy.workflows.stored_data import stored_listing
from drtstudy.workflows.suggest import Suggestions, suggestions

SUSPECTS_SHOWN = 20


def write_suggestions(
    data: str,
    count: int,
    out: Path | None,
    given: dict[str, str | None],
    overrides: list[str],
    model: Path | None,
    random: int | None,
    trust_code: bool,
) -> None:
    flags = {key: value for key, value in given.items() if value is not None}
    options = read_data_options({"source": data, **flags}, overrides)
    if options.source in LOADERS:
        raise InputError(f"{data} is built in, and all its rows have labels.")
    out = out or _next_sheet(options.labels)
    check_new_sheet(out)
    sheets = Path(options.labels or out)
    joins_them = sheets.resolve() in (out.resolve(), out.resolve().parent)
    if joins_them and not sheets.exists():  # in the first round
        options = replace(options, labels=None)
    loaded = model_at(model, trust_code) if model else None
    try:
        with messages_shown(logging.INFO):
            found = suggestions(options, count, loaded, random, trust_code=trust_code)
    except InputError as error:
        raise with_flag_hint(error) from None
    listing = found.listing
    write_sheet(found.sheet(), out, bool(listing.table and listing.table.semicolons))
    print(*_summary(found, count, doubting=bool(model)), sep="\n")
    advice = f"Fill in its column {quoted(listing.label)}, from the top."
    if not listing.table and listing.rows.names is None:
        advice = "Its rows count from 0. Label them in the array y, which has NaN for the rest."
    elif not joins_them:
        advice += f" Then keep it in one folder with {sheets}, and give that folder as --labels."
    else:
        flags |= {"labels": str(sheets)} | ({"label": listing.label} if listing.table else {})
        arguments = [data, *(part for key, own in flags.items() for part in (f"--{key}", own))]
        arguments += (part for each in overrides for part in ("--set", each))
        advice += f" Next: drtstudy fit {shlex.join(arguments)}"
    print(f"\nWrote {out}. {advice}", file=sys.stderr)


def _next_sheet(sheets: str | None) -> Path:
    if sheets is None or Path(sheets).suffix:
        return Path("next.csv")
    numbered = (Path(sheets, f"{number}.csv") for number in itertools.count(1))
    return next(path for path in numbered if not path.exists())


def _summary(found: Suggestions, count: int, doubting: bool) -> Iterator[str]:
    rows = found.listing.rows
    sizes = Counter(filter(None, rows.labels))
    yield f"{rows.origin} has {len(rows.x):,} rows. Those with a label: {sizes.total():,}."
    if sizes:
        rarest = (f"{quoted(name)} ({size:,})" for name, size in reversed(sizes.most_common()))
        yield f"Their classes, the rarest first: {listed(rarest, 8, quote=False)}."
    yield from rows.notes
    drawn = int(found.drawn.sum())
    how = "for coverage and the model's doubt" if doubting else "for coverage"
    yield f"Rows chosen {how}: {len(found.places) - drawn:,}. At random, to test on: {drawn:,}."
    if len(found.places) < count:
        yield "No more rows are left that are not copies of others."


def print_suspects(
    folder: Path, dataset: str | None, data: Path | None, out: Path | None, trust_code: bool
) -> None:
    """`folder` is a study's, or that of a model from it."""
    if out:
        check_new_sheet(out)
    origin = origin_of(folder)
    results = load((origin and version_of(origin)) or folder)
    with messages_shown(logging.INFO):
        found = results.suspects(dataset, data=data, trust_code=trust_code)
    listing = stored_listing(results.view.ledger, results.view.plan(dataset).name, data)
    sheet = _audit_sheet(found, listing)
    if out:
        write_sheet(sheet, out, bool(listing and listing.table and listing.table.semicolons))
    console = make_console()
    print_table(console, _suspects_table(sheet, listing))
    judged = found.dropna()
    console.print(
        f"\nThe model prefers another class for {(judged['label'] != judged['suggested']).sum():,} "
        f"of {len(judged):,} rows. It errs too, so look at each row before you correct it."
    )
    if len(judged) < len(found):
        console.print(f"Rows with no classmate to judge them by: {len(found) - len(judged):,}.")
    if out and listing:
        print(
            f"\nWrote {out}. Put corrections in its column {quoted(listing.label)}, keep it among "
            "the tables of --labels, and run the study again.",
            file=sys.stderr,
        )


def _suspects_table(sheet: pd.DataFrame, listing: Listing | None) -> Table:
    ids = [name for name in sheet if names_a_group(name)][:1]
    texts = listing.rows.intake.names if listing and listing.rows.intake.text else []
    shown = [n for n in dict.fromkeys([SOURCE_ROW, FILE, "row", *ids, *texts]) if n in sheet]
    label, likeliest, score = OF_AN_AUDIT.values()
    table = make_table(*shown, "label", "likeliest", f">{score}")
    for row in sheet.dropna(subset=score).head(SUSPECTS_SHOWN).to_dict("records"):
        cells = (quoted(row[name])[1:-1] for name in (*shown, label, likeliest))
        table.add_row(*cells, f"{row[score]:.3f}")
    return table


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
