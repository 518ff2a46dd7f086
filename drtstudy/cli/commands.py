"""The commands. Each imports what it needs, so that help and checks answer at once."""

import io
import logging
import sys
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

import drtstudy
from drtstudy.errors import DrtStudyError, InputError
from drtstudy.messages import without_credentials
from drtstudy.signals import remember_interrupts

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A study's output folder.")]
Address = Annotated[
    str | None, typer.Option(metavar="RAY", help="A Ray cluster: HOST:PORT or auto.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in search.trials=5."),
]
Onnx = Annotated[bool, typer.Option("--onnx", help="Add model.onnx, and a script that runs it.")]
Budget = Annotated[
    str | None, typer.Option(metavar="TIME", help="End with the last round that fits, as in 2m.")
]
InProcess = Annotated[bool, typer.Option("--in-process", help="Run without Ray, for a debugger.")]
STUDY_FILE = Path("study.yaml")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"drtstudy {drtstudy.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print it.")
    ] = False,
) -> None:
    """Find out which metric-learning objective gives the best embedding on your data.

    For a model: drtstudy fit DATA --label COLUMN --budget 2m

    For what to label: drtstudy suggest DATA --label COLUMN --count 100

    For a study: drtstudy init DATA --label COLUMN && drtstudy run

    Or without data: drtstudy example --out study.yaml && drtstudy run
    """


@app.command()
def run(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.")] = STUDY_FILE,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Output folder. By default, runs/NAME.")
    ] = None,
    overrides: Overrides = None,
    budget: Budget = None,
    address: Address = None,
    tracking_uri: Annotated[
        str | None, typer.Option(metavar="URI", help="An MLflow server or database.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the data, cells and trials; run nothing.")
    ] = False,
    estimate: Annotated[
        bool,
        typer.Option("--estimate", help="Say what the study would cost and could detect."),
    ] = False,
    in_process: InProcess = False,
    redo: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="Drop this method's trials and run it afresh."),
    ] = None,
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Do not write DIR/report.html at the end.")
    ] = False,
) -> None:
    """Run a study, or continue it if DIR already holds it."""
    from drtstudy.environment import collect_rarely
    from drtstudy.workflows.request import ray_address, read_request

    remember_interrupts()
    collect_rarely()
    address = ray_address(address, in_process)
    request = read_request(study, out, overrides or [], redo or [], budget, address)

    from drtstudy.cli.console import messages_shown

    if dry_run or estimate:
        from drtstudy.cli.overview import print_plan
        from drtstudy.workflows.preparation import prepare

        with messages_shown(logging.INFO):
            prepared = prepare(request)
            if dry_run:
                print_plan(prepared.ledger)
            if estimate:
                from drtstudy.cli.estimate import print_estimate

                print_estimate(prepared, in_process, not no_report)
        return

    try:
        from drtstudy.analysis.view import StudyView
        from drtstudy.cli.ending import print_answer, print_next, steps_after_run
        from drtstudy.cli.progress import ProgressDisplay
        from drtstudy.workflows.run import run_study

        with messages_shown(logging.INFO):
            ledger = run_study(request, ProgressDisplay(), tracking_uri, not no_report)
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are kept; the same command continues.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(file=sys.stderr)
    view = StudyView(ledger)
    print_answer(view)
    print_next(steps_after_run(view))
    raise typer.Exit(1 if any(found.state == "failed" for found in view.cells) else 0)


@app.command()
def check(
    studies: Annotated[list[Path], typer.Argument(metavar="STUDY...", help="Study files.")],
    overrides: Overrides = None,
) -> None:
    """Validate study files without touching their data."""
    from drtstudy.study.parse import read_study

    status = 0
    for path in studies:
        try:
            read_study(path, overrides or [])
        except InputError as error:
            print(error, file=sys.stderr)
            status = error.exit_status
            continue
        print(f"{path}: valid. `drtstudy run --dry-run` reads its data, and counts its trials.")
    raise typer.Exit(status)


@app.command()
def status(folder: Folder) -> None:
    """Show progress, failures and their causes, also while the study runs."""
    from drtstudy.cli.overview import print_status

    print_status(folder)


@app.command()
def results(
    folder: Folder,
    trials: Annotated[bool, typer.Option("--trials", help="One row per trial.")] = False,
    format: Annotated[
        str,
        typer.Option(
            metavar="table|csv|json|markdown|latex", help="csv and json have every column."
        ),
    ] = "table",
    measure: Annotated[
        str | None,
        typer.Option(
            "--measure", "--metric", metavar="NAME", help="The measure to show or compare."
        ),
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="One row per paired comparison.")
    ] = False,
    baseline: Annotated[
        str | None, typer.Option(metavar="METHOD", help="With --compare: the one to compare with.")
    ] = None,
    methods: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="With --compare: the ones compared.")
    ] = None,
    reach: Annotated[
        float | None,
        typer.Option(
            metavar="ACCURACY", help="Say how many more labels would reach it, as in 0.9."
        ),
    ] = None,
) -> None:
    """Print the results in full: one row per cell, every note and the verdict."""
    from drtstudy.cli.listing import FORMATS, list_comparisons, list_forecasts, list_results
    from drtstudy.display.formatting import check_choice
    from drtstudy.study.extras import spelled

    check_choice("--format", format, FORMATS)
    if trials and compare:
        raise InputError("--trials and --compare are two tables. Give one of them.")
    if (baseline or methods) and not compare:
        raise InputError("--baseline and --methods go with --compare.")
    measure = measure and spelled(measure)
    if reach is not None:
        list_forecasts(folder, reach)
    elif compare:
        list_comparisons(folder, format, measure, baseline, methods or [])
    else:
        list_results(folder, format, measure, trials)


@app.command()
def table(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Studies' folders.")],
    measures: Annotated[
        list[str] | None,
        typer.Option("--measures", "--measure", metavar="A,B", help="By default, the main ones."),
    ] = None,
    format: Annotated[str, typer.Option(metavar="markdown|latex")] = "markdown",
    caption: Annotated[str | None, typer.Option(metavar="TEXT", help="Its opening.")] = None,
) -> None:
    """Print one table for a paper: several data sets and measures, with the best in bold."""
    from drtstudy.reporting.paper import paper_table

    named = [name.strip() for given in measures or [] for name in given.split(",")]
    views = [drtstudy.load(folder).view for folder in dict.fromkeys(folders)]
    sys.stdout.write(paper_table(views, named, caption).written(format))


@app.command()
def report(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, DIR/report.html.")
    ] = None,
    figures: Annotated[
        str, typer.Option(metavar="svg|pdf|png", help="The format of the figures' own files.")
    ] = "svg",
) -> None:
    """Write the report: one HTML file, and beside it a folder of its figures and tables."""
    print(drtstudy.write_report(drtstudy.load(folder), out, figures=figures))


@app.command()
def ui(
    folder: Folder,
    port: Annotated[int, typer.Option(min=1, max=65535, help="On this machine only.")] = 5000,
) -> None:
    """Open MLflow's web interface on the study's runs and models."""
    from drtstudy.tracking.ui import check_ui, serve_ui

    check_ui(folder, port)
    print("MLflow is starting, and Ctrl-C stops it.", flush=True)
    serve_ui(folder, port)


@app.command()
def example(
    name: Annotated[
        str, typer.Argument(help="One of studies/, such as quickstart, moons or lfw.")
    ] = "quickstart",
    out: Annotated[
        Path | None, typer.Option(metavar="STUDY", help="A new file. By default, print it.")
    ] = None,
) -> None:
    """Write out a commented study file to run or to start from."""
    files = resources.files(drtstudy).joinpath("examples").iterdir()
    examples = {file.name.removesuffix(".yaml"): file for file in files}
    if name not in examples:
        raise InputError(f"There is no example {name}. Use one of: {', '.join(sorted(examples))}.")
    text = examples[name].read_text(encoding="utf-8")
    if out is None:
        sys.stdout.write(text)
        return
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    print(f"Wrote {out}. Next: drtstudy run {out}", file=sys.stderr)


ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model's folder.")]
NewData = Annotated[
    Path, typer.Argument(metavar="DATA", help="A table, an array file, an image or a folder.")
]
DataOverrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="data.KEY=VALUE", help="How to read it, as in data.sheet=2024."),
]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The classes: a name, or a number from 1.")
]
Goal = Annotated[
    str | None,
    typer.Option(metavar="classify|identify", help="With identify, it rejects strangers."),
]
Group = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Says which rows belong together.")
]
Backbone = Annotated[
    str | None, typer.Option(metavar="NAME", help="A Hugging Face model, or its folder.")
]
Text = Annotated[str | None, typer.Option(metavar="COLUMN", help="Free text to learn from.")]
Labels = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="A filled-in table of `suggest`, or a folder of them."),
]
Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A table, an array file, or a folder of images or texts."),
]
Dataset = Annotated[str | None, typer.Option(metavar="D", help="If the study has several.")]
MovedData = Annotated[
    Path | None, typer.Option(metavar="PATH", help="The study's data, if it has moved.")
]
Sheet = Annotated[Path | None, typer.Option(metavar="FILE", help="A new CSV file.")]
TrustCode = Annotated[bool, typer.Option("--trust-code", help="Run a plug-in's stored code.")]


@app.command()
def init(
    data: Data,
    label: Label = None,
    labels: Labels = None,
    out: Annotated[Path, typer.Option(metavar="STUDY", help="A new file.")] = STUDY_FILE,
    goal: Goal = None,
    group: Group = None,
    test: Annotated[str | None, typer.Option(metavar="DATA", help="A separate test set.")] = None,
    split_by: Annotated[
        str | None, typer.Option(metavar="row|class", help="With class, test on unseen classes.")
    ] = None,
    backbone: Backbone = None,
    text: Text = None,
    overrides: DataOverrides = None,
) -> None:
    """Read your data, say what is in it, and write a study file that suits it."""
    from drtstudy.cli.init import write_study

    flags = {"label": label, "labels": labels, "group": group, "test": test, "split_by": split_by}
    write_study(data, out, flags | {"backbone": backbone, "text": text}, overrides or [], goal)


@app.command()
def fit(
    data: Data,
    to: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder.")] = Path("model"),
    label: Label = None,
    labels: Labels = None,
    budget: Budget = None,
    goal: Goal = None,
    group: Group = None,
    backbone: Backbone = None,
    text: Text = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The study's folder. By default, in runs/.")
    ] = None,
    overrides: DataOverrides = None,
    in_process: InProcess = False,
) -> None:
    """Compare the default methods on your data, and write the best as a model of all its labels."""
    from drtstudy.cli.fit import write_fitted

    flags = {"label": label, "labels": labels, "group": group, "backbone": backbone, "text": text}
    write_fitted(data, flags, overrides or [], goal, budget, to, out, in_process)


@app.command()
def suggest(
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A new CSV file. By default in --labels, or next.csv."),
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many rows.")] = 100,
    label: Label = None,
    labels: Labels = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="A model or study. Its doubts count."),
    ] = None,
    random: Annotated[
        int | None, typer.Option(metavar="N", help="Random rows among them. By default, a fifth.")
    ] = None,
    group: Group = None,
    backbone: Backbone = None,
    text: Text = None,
    overrides: DataOverrides = None,
    trust_code: TrustCode = False,
) -> None:
    """Choose the rows or files to label next. It needs no label to begin with."""
    remember_interrupts()
    from drtstudy.cli.labelling import write_suggestions

    flags = {"label": label, "labels": labels, "group": group, "backbone": backbone, "text": text}
    write_suggestions(data, count, out, flags, overrides or [], model, random, trust_code)


@app.command()
def audit(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder, or its model.")],
    out: Sheet = None,
    dataset: Dataset = None,
    data: MovedData = None,
    trust_code: TrustCode = False,
) -> None:
    """Rank the study's labels by how likely they are wrong."""
    remember_interrupts()
    from drtstudy.cli.labelling import print_suspects

    print_suspects(folder, dataset, data, out, trust_code)


@app.command()
def export(
    folder: Folder,
    to: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder.")],
    method: Annotated[
        str | None, typer.Option(metavar="M", help="A method or cell. By default, the best.")
    ] = None,
    dataset: Dataset = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="Train it again, on all labelled rows.")
    ] = False,
    data: MovedData = None,
    onnx: Onnx = False,
    trust_code: TrustCode = False,
    address: Annotated[
        str | None,
        typer.Option(metavar="RAY", help="The Ray cluster where --refit runs: HOST:PORT or auto."),
    ] = None,
) -> None:
    """Write the model with the best mean validation score as a folder that stands alone."""
    remember_interrupts()  # SIGTERM then unwinds as Ctrl-C does, and removes what is half written
    from drtstudy.cli.console import messages_shown
    from drtstudy.cli.models import print_export

    with messages_shown(logging.INFO):
        model = drtstudy.export(
            folder,
            to,
            method=method,
            dataset=dataset,
            refit=refit,
            data=data,
            trust_code=trust_code,
            onnx=onnx,
            address=address,
        )
    print_export(model, to)


@app.command()
def embed(
    model: ModelFolder,
    data: NewData,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .npy, .csv or .parquet.")],
    overrides: DataOverrides = None,
    trust_code: TrustCode = False,
) -> None:
    """Write the embeddings of new data."""
    remember_interrupts()
    from drtstudy.cli import models

    models.embed(drtstudy.load_model(model, trust_code=trust_code), data, out, overrides or [])


@app.command()
def predict(
    model: ModelFolder,
    data: NewData,
    details: Annotated[
        bool, typer.Option("--details", help="Add the confidence and the nearest example.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Give the K likeliest classes.")
    ] = None,
    far: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Turn strangers away, but for this share of them."),
    ] = None,
    out: Sheet = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Columns of DATA to put beside the answers, or `all`."),
    ] = None,
    fill: Annotated[
        bool, typer.Option("--fill", help="Give DATA itself, with only its empty labels filled.")
    ] = False,
    labels: Labels = None,
    overrides: DataOverrides = None,
    trust_code: TrustCode = False,
) -> None:
    """Give the class of each new sample, as CSV."""
    remember_interrupts()
    from drtstudy.cli import models

    loaded = drtstudy.load_model(model, trust_code=trust_code)
    kept = [name.strip() for given in keep or [] for name in given.split(",")]
    output = models.Output(details, top, far, out, kept, fill, labels)
    models.predict(loaded, data, overrides or [], output)


@app.command()
def enrol(
    model: ModelFolder,
    to: Annotated[Path, typer.Option(metavar="NEW", help="A new folder.")],
    data: Annotated[
        Path | None, typer.Argument(metavar="DATA", help="Examples with their classes.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop all earlier classes.")] = False,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Drop this class first.")
    ] = None,
    strangers: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Samples of classes neither enrolled nor trained on."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="By default, the study's label column.")
    ] = None,
    onnx: Onnx = False,
    overrides: DataOverrides = None,
    trust_code: TrustCode = False,
) -> None:
    """Add or remove classes without training, and write the result as a new model."""
    if not (data or remove or strangers):
        raise InputError("There is nothing to do. Give DATA, --remove or --strangers.")
    remember_interrupts()
    from drtstudy.cli.enrol import Change, write_enrolled

    change = Change(data, replace, remove or [], strangers, label, overrides or [])
    write_enrolled(drtstudy.load_model(model, trust_code=trust_code), change, to, onnx)


@app.command()
def verify(
    model: ModelFolder,
    a: Annotated[Path, typer.Argument(metavar="A", help="An image, or a file of samples.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same; rows are paired in order.")],
    far: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="False accept rate. By default, the most accurate."),
    ] = None,
    overrides: DataOverrides = None,
    trust_code: TrustCode = False,
) -> None:
    """Say whether two samples show the same class."""
    from drtstudy.cli import models

    models.verify(drtstudy.load_model(model, trust_code=trust_code), a, b, far, overrides or [])


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a λ must not crash a terminal that lacks it
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="drtstudy")
    except DrtStudyError as error:
        print(without_credentials(str(error)), file=sys.stderr)  # it may quote a study file's line
        sys.exit(error.exit_status)
