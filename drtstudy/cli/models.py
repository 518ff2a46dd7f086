"""`drtstudy export`, `embed`, `predict` and `verify`."""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from drtstudy.cli.console import make_console, make_table, print_table
from drtstudy.cli.formats import as_csv
from drtstudy.cli.init import with_flag_hint
from drtstudy.errors import InputError
from drtstudy.inputs.base import NewRows
from drtstudy.messages import quoted
from drtstudy.models.saved import Model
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
    lines = [""]
    if origin["passed_over"]:
        lines.append(f"Passed over, as unfinished or failed: {', '.join(origin['passed_over'])}.")
    rows = f"{len(model.gallery.labels):,} rows" if model.gallery else "its sample"
    if origin["refit"]:
        lines.append(f"Refitted on all {rows}, test rows included, so no test score is its own.")
    else:
        lines.append(f"The first replicate of the first split, as trained on {rows}.")
    if pairs := model.calibration:
        count = len(pairs.same) + len(pairs.different)
        lines.append(
            f"The threshold of verify is {pairs.threshold():.4g}, from {count:,} held-out pairs."
        )
    elif model.gallery:
        lines.append("There are too few held-out pairs for a threshold, so it cannot verify.")
    lines += [strangers_line(model)] if model.gallery else []
    console.print("\n".join(lines), soft_wrap=True)
    folder = shlex.quote(str(to))
    use = f"predict {folder} DATA" if model.gallery else f"embed {folder} DATA --out z.npy"
    print(f"\nWrote {folder}. Next: drtstudy {use}", file=sys.stderr)


def embed(model: Model, data: Path, out: Path, overrides: list[str]) -> None:
    if out.suffix.lower() not in OUTPUTS:
        raise InputError(f"--out {out} must end in {', '.join(OUTPUTS[:-1])} or {OUTPUTS[-1]}.")
    if out.resolve() == data.resolve():
        raise InputError(f"--out {out} is the data itself. Name another file.")
    rows = read_new(model, data, overrides)
    z = model.embed_rows(rows.x)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".drtstudy-", dir=out.parent) as aside:
            _write(whole := Path(aside, f"z{out.suffix.lower()}"), z, rows)
            whole.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    print(f"Wrote {len(z):,} embeddings of {z.shape[1]:,} values to {out}.", file=sys.stderr)


def predict(
    model: Model,
    data: Path,
    overrides: list[str],
    details: bool,
    top: int | None,
    far: float | None,
) -> None:
    rows = read_new(model, data, overrides)
    z = model.embed_rows(rows.x)
    if not details and top is None and far is None:
        found = pd.DataFrame({"class": model.classify(z)})
    else:
        found = model.details_of(z, top or 1, far)
        unwanted = [] if details else ["nearest", "distance", *["confidence"] * (top is None)]
        found = found.drop(columns=unwanted)
    for name in found.filter(like="class") if model.classes.dtype.kind == "f" else ():
        # MATLAB, for one, stores whole numbers so.
        found[name] = [
            v if v is None else np.format_float_positional(v, trim="-") for v in found[name]
        ]
    sys.stdout.write(as_csv(_named(found, rows)))


def strangers_line(model: Model) -> str:
    if model.strangers is None:
        return "It has no strangers. --far needs: drtstudy enrol MODEL --strangers DATA --to NEW"
    return f"--far is set on {len(model.strangers.z):,} rows of classes that it never saw."


def verify(model: Model, a: Path, b: Path, far: float | None, overrides: list[str]) -> None:
    sides = [read_new(model, path, overrides) for path in (a, b)]
    verdicts = model.compare(model.embed_rows(sides[0].x), model.embed_rows(sides[1].x), far)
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


def _write(path: Path, z: np.ndarray, rows: NewRows) -> None:
    frame = _named(pd.DataFrame(z, columns=[f"z{i}" for i in range(z.shape[1])]), rows)
    if path.suffix == ".npy":
        np.save(path, z)
    elif path.suffix == ".csv":
        path.write_text(as_csv(frame), encoding="utf-8")
    else:
        frame.to_parquet(path, index=False)


def _named(frame: pd.DataFrame, rows: NewRows) -> pd.DataFrame:
    if rows.names is not None:
        frame.insert(0, "file", rows.names)
    return frame
