"""`drtstudy export`, `embed`, `predict` and `verify`."""

import logging
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from drtstudy.aside import written_aside
from drtstudy.cli.console import make_console, make_table, messages_shown, print_table
from drtstudy.cli.init import with_flag_hint
from drtstudy.cli.own_columns import OwnColumns
from drtstudy.cli.sheets import check_new_sheet, sheet_text, write_sheet
from drtstudy.display.formatting import enumerated
from drtstudy.errors import InputError
from drtstudy.inputs.base import NewRows
from drtstudy.messages import quoted
from drtstudy.models.description import USUAL_FAR
from drtstudy.models.enrolment import unlabelled_held
from drtstudy.models.fitted import Model
from drtstudy.models.thresholds import Threshold
from drtstudy.reporting.formats import as_csv
from drtstudy.settings.data import FOR_NEW_FILES
from drtstudy.study.data_options import read_data_options

OUTPUTS = (".npy", ".csv", ".parquet")


def print_export(model: Model, to: Path) -> None:
    about, console = model.description, make_console()
    origin = about.origin
    table = make_table("cell", f">mean validation {origin['metric']} %", "")
    for name, score in origin["validation"].items():
        table.add_row(name, f"{100 * score:.1f}", "chosen" if name == origin["cell"] else "")
    print_table(console, table)
    lines = origin_lines(model)
    pairs = model.calibration.pairs
    if pairs:
        lines.append(
            f"`drtstudy verify` takes two samples for one class up to a distance of "
            f"{pairs.threshold:.4g}."
        )
    elif model.gallery:
        lines.append("There are too few held-out pairs for a threshold, so it cannot verify.")
    if model.gallery and (origin["goal"] == "identify" or can_identify(model)):
        lines.append(strangers_line(model))
    console.print("\n".join(["", *lines]), soft_wrap=True)
    print(f"\nWrote {shlex.quote(str(to))}. Next: {use_of(model, to)}", file=sys.stderr)


def origin_lines(model: Model) -> list[str]:
    about = model.description
    origin = about.origin
    members = sorted(about.members, key=lambda member: -member.weight)
    weights = [f"{member.method} ({member.weight:.0%})" for member in members]
    lines = [f"The model is {origin['cell']}{f', of {enumerated(weights)}' if weights else ''}."]
    if origin["passed_over"]:
        lines.append(f"Passed over, as unfinished or failed: {', '.join(origin['passed_over'])}.")
    rows = f"{len(model.training_rows):,} rows" if model.gallery else "its sample"
    if origin["goal"] == "identify":
        lines += _enrolment_lines(model)
    elif origin["refit"]:
        lines.append(f"Refitted on {rows}, test rows included, so no test score is its own.")
    else:
        lines.append(f"The first replicate of the first split, as trained on {rows}.")
        lines.append("With --refit, it would be trained on all your labels.")
    held = unlabelled_held(model.stages.classifier)
    if held:
        lines.append(f"It also learned from {held:,} unlabelled rows, and holds their features.")
    return lines


def use_of(model: Model, to: Path) -> str:
    """The command that applies it to new data."""
    folder = shlex.quote(str(to))
    use = f"predict {folder} DATA" if model.gallery else f"embed {folder} DATA --out z.npy"
    far = f" --far {USUAL_FAR}" * (model.description.origin["goal"] == "identify")
    return f"drtstudy {use}{far}"


def _enrolment_lines(model: Model) -> list[str]:
    about = model.description
    how = "Refitted" if about.origin["refit"] else "The first split's model, as trained"
    trained = len(about.classes) - len(about.new_classes)
    return [
        f"{how} on {trained:,} classes. It knows all {len(about.classes):,} classes, from all "
        f"{len(model.gallery):,} rows.",
        "Test rows are among those, so no test score is its own. The study's scores describe the "
        "method with a few new classes enrolled, and with more classes it may admit fewer.",
    ]


def embed(model: Model, data: Path, out: Path, overrides: list[str]) -> None:
    if out.suffix.lower() not in OUTPUTS:
        raise InputError(f"--out {out} must end in {', '.join(OUTPUTS[:-1])} or {OUTPUTS[-1]}.")
    if out.resolve() == data.resolve():
        raise InputError(f"--out {out} is the data itself. Name another file.")
    rows = read_new(model, data, overrides)
    with written_aside(out) as aside:
        _write(whole := aside / f"z{out.suffix.lower()}", model, rows)
        whole.replace(out)
    count, dim = len(rows.x), model.description.dim
    print(f"Wrote {count:,} embeddings of {dim:,} values to {out}.", file=sys.stderr)


@dataclass(frozen=True)
class Output:
    """What `predict` writes, and where."""

    details: bool
    top: int | None
    far: float | None
    out: Path | None = None
    keep: Sequence[str] = ()
    fill: bool = False
    labels: str | None = None


def predict(model: Model, data: Path, overrides: list[str], output: Output) -> None:
    if output.labels and not output.fill:
        raise InputError("--labels goes with --fill.")
    if output.out:
        check_new_sheet(output.out)
    own = None
    if output.keep or output.fill:
        options = replace(read_data_options({}, overrides, FOR_NEW_FILES), labels=output.labels)
        own = OwnColumns.of(model, data, options, list(output.keep), output.fill)
    found = _answers(model, read_new(model, data, overrides), output)
    found = own.beside(found) if own else found
    if output.out is None:
        sys.stdout.write(sheet_text(found) if own else as_csv(found))
        return
    write_sheet(found, output.out, bool(own and own.table.semicolons))
    filled = own.tally() if own else ""
    print(f"Wrote {len(found):,} rows to {output.out}.{filled}", file=sys.stderr)


def _answers(model: Model, rows: NewRows, output: Output) -> pd.DataFrame:
    top = output.top or (1 if output.fill else None)  # a filled label shows by its confidence
    far = output.far
    if not output.details and top is None and far is None:
        found = pd.DataFrame({"class": model.classes_of(rows.x)})
    else:
        with messages_shown(logging.WARNING):
            found = model.details_of(rows.x, top or 1, far)
        if far is not None:
            print(_rate_line(model.threshold(far)), file=sys.stderr)
        unwanted = (
            [] if output.details else ["nearest", "distance", *["confidence"] * (top is None)]
        )
        found = found.drop(columns=unwanted)
    for name in found.filter(like="class") if model.classes.dtype.kind == "f" else ():
        # MATLAB, for one, stores whole numbers so.
        found[name] = [
            v if v is None else np.format_float_positional(v, trim="-") for v in found[name]
        ]
    return _named(found, rows.names)


def can_identify(model: Model) -> bool:
    try:
        model.threshold(USUAL_FAR)
    except InputError:
        return False
    return True


def strangers_line(model: Model) -> str:
    if can_identify(model):
        return _rate_line(model.threshold(USUAL_FAR))
    return (
        "It has too few strangers for --far. Enrol new classes, or give some: "
        "drtstudy enrol MODEL --strangers DATA --to NEW"
    )


def _rate_line(threshold: Threshold) -> str:
    return (
        f"--far {threshold.far:g} is set on {threshold.basis}. For strangers like those, "
        f"this model's true rate may be as high as {threshold.highest_far:.2g} (95% interval)."
    )


def verify(model: Model, a: Path, b: Path, far: float | None, overrides: list[str]) -> None:
    sides = [read_new(model, path, overrides) for path in (a, b)]
    with messages_shown(logging.WARNING):
        verdicts = model.verdicts_of(sides[0].x, sides[1].x, far)
    if far is not None:
        print(_rate_line(model.pair_threshold(far)), file=sys.stderr)
    count = len(verdicts.same)
    first, second = (
        np.broadcast_to(rows.names or [f"row {n + 1}" for n in range(len(rows.x))], count)
        for rows in sides
    )
    for line in range(count):
        word = "same" if verdicts.same[line] else "different"
        pair = f", for {quoted(first[line], None)} and {quoted(second[line], None)}" * (count > 1)
        print(
            f"{word}: distance {verdicts.distance[line]:.4g}, "
            f"threshold {verdicts.threshold:.4g}{pair}"
        )


def read_new(model: Model, path: Path, overrides: list[str]) -> NewRows:
    options = read_data_options({}, overrides, FOR_NEW_FILES)
    try:
        rows = model.reader.read(path, options)
    except InputError as error:
        raise with_flag_hint(error) from None
    for note in rows.remarks:
        print(f"{path}: {note}", file=sys.stderr)
    return rows


def _write(path: Path, model: Model, rows: NewRows) -> None:
    """A block at a time."""
    if path.suffix == ".npy":
        shape = len(rows.x), model.description.dim
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(z.astype("<f4").tobytes() for z in model.embedded_blocks(rows.x))
        return
    frames = _frames(model, rows)
    first = next(frames)
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as text:
            text.write(as_csv(first))
            text.writelines(as_csv(frame).partition("\n")[2] for frame in frames)
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(first, preserve_index=False)
    with pq.ParquetWriter(path, table.schema) as writer:
        writer.write_table(table)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, preserve_index=False))


def _frames(model: Model, rows: NewRows) -> Iterator[pd.DataFrame]:
    columns, done = [f"z{place}" for place in range(model.description.dim)], 0
    for z in model.embedded_blocks(rows.x):
        names = None if rows.names is None else rows.names[done : done + len(z)]
        yield _named(pd.DataFrame(z, columns=columns), names)
        done += len(z)


def _named(frame: pd.DataFrame, names: list[str] | None) -> pd.DataFrame:
    if names is not None:
        frame.insert(0, "file", names)
    return frame
