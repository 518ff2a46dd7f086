import re
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt

from drtstudy.analysis.paired import holm
from tests.own_data import call
from tests.studies import plain, run

pytestmark = pytest.mark.xdist_group("paper")

ODD, CAPTION = r"50% a|b_c \input{x}", "Ours & theirs: λ ≥ 1 #1"
METHODS = {"raw": {}} | {
    label: {"objective": "raw", "preprocess": {"pca": kept}}
    for label, kept in ((ODD, 4), ("flat", 1))
}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    usual = {"methods": METHODS, "train_per_class": 20, "replicates": 4}
    return [run(plain(usual | {"data": n}), tmp_path_factory.mktemp(n)) for n in ("iris", "digits")]


def printed(capsys, studies, *flags):
    folders = [results.folder for results in studies]
    status, out, errors = call(capsys, "table", *folders, "--caption", CAPTION, *flags)
    assert status == 0, errors
    return out


def test_the_best_and_those_that_cannot_be_told_from_it_are_bold(studies, capsys):
    text = printed(capsys, studies, "--format", "markdown", "--measures", "knn_accuracy,eer")
    html = MarkdownIt().enable("table").render(text)
    heading, *rows = (re.findall("<t[dh].*?>(.*)</t[dh]>", r) for r in html.split("<tr>")[1:])
    assert heading[2:] == list(METHODS)
    assert f"Table: {CAPTION.replace('&', '&amp;')}" in html
    entries, counts = iter(row[2:] for row in rows), set()
    for results in studies:
        for measure, sign in (("knn_accuracy", 1), ("eer", -1)):
            summary = results.summary().set_index("method")
            best = (sign * summary[f"test_{measure}"]).idxmax()
            tests = results.compare(best, metric=measure)  # two of the three pairs
            worse = tests.method[holm(np.append(tests.p_value, np.nan))[:2] < 0.05]
            counts.add(len(worse))
            for method, entry in zip(METHODS, next(entries), strict=True):
                assert ("<strong>" in entry) == (method not in set(worse))
                mean = f"{100 * summary.loc[method, f'test_{measure}']:.1f}"
                assert re.search(rf"{re.escape(mean)} (± [\d.]+|\+[\d.]+/−[\d.]+)", entry)
    assert len(counts) > 1


@pytest.mark.system
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("measures", ["accuracy", "accuracy,eer,map_at_r,roc_auc,knn_accuracy"])
def test_it_compiles_and_fits_the_page(studies, measures, capsys, tmp_path):
    table = printed(capsys, studies, "--format", "latex", "--measures", measures)
    opening = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text(rf"{opening}{table}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "a"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
    assert b"Overfull" not in done.stdout
    assert r"\textbf" in table


def test_a_lopsided_interval_shows_both_arms_and_a_score_at_chance_is_marked(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(400, 4)), np.arange(400) % 20 == 0
    np.savez(tmp_path / "noise.npz", X=x, y=y.astype(int))
    study = {"data": str(tmp_path / "noise.npz"), "methods": ["logistic"], "replicates": 1}
    results = run(plain(study | {"search": {"trials": 0}}), tmp_path / "out")
    mean, low, high = 100 * results.summary().filter(regex="^test_accuracy").iloc[0]
    assert f"**{mean:.1f} +{high - mean:.1f}/−{mean - low:.1f}**‡" in results.table()
    assert r"$}\ddag{}" in results.table(format="latex")


def test_a_measure_that_cannot_rank_methods_is_refused(studies, capsys):
    status, _, errors = call(capsys, "table", studies[0].folder, "--measures", "empirical_loss")
    assert (status, "cannot rank methods" in errors) == (2, True)


def test_an_unknown_measure_is_refused(studies, capsys):
    status, _, errors = call(capsys, "table", studies[0].folder, "--measures", "acuracy")
    assert (status, "Did you mean" in errors) == (2, True)
