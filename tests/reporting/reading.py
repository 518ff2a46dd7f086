"""What must hold of every report, as a browser shows it."""

import base64
import re
from xml.etree import ElementTree

PHONE = 360
# Written down apart from the glossary, so that a word which it loses is missed.
JARGON = """validation baseline runner-up split fold held-out trial pruned cell grid replicate
paired Holm p-value unclear equivalent margin untested embedding stress attack certified gradient
lipschitz front sweep hinge isometry Brier recall confidence overfitting distortion Optuna MLflow
seed fingerprint principal sampling episode admitted λ κ ℓ2""".split()  # noqa: SIM905
PLAIN = {"CSV", "UTC"}

_CLIPPED = """() => [...document.querySelectorAll('td, tbody th, dd, p, li, figcaption, pre')]
    .filter(box => {
        const range = document.createRange();
        range.selectNodeContents(box);
        const text = range.getBoundingClientRect(), own = box.getBoundingClientRect();
        return text.left < 0 || text.right > Math.min(own.right + 1, innerWidth);
    }).map(box => box.textContent)"""
_SAID = """() => {
    const copy = document.body.cloneNode(true);
    copy.querySelectorAll('#terms, pre, code, small, #provenance dd').forEach(e => e.remove());
    copy.querySelectorAll('*').forEach(e => e.after(' '));
    return copy.textContent;
}"""


def assert_readable_on_a_phone(page, own_words=()):
    """`own_words` are the names that the data or the study file brought."""
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    clipped = page.evaluate(_CLIPPED)
    assert not clipped, clipped
    assert page.errors == page.dialogs == []
    assert not re.search(r"\w/\d|ℓ", page.locator("#answer").inner_text())
    drawn = _words_of_figures(page)
    _assert_explained(page, f"{page.evaluate(_SAID)} {drawn}", own_words)


def _words_of_figures(page):
    words = []
    figures = "all => all.map(image => [image.alt, image.src])"
    for title, uri in page.eval_on_selector_all(".figures img", figures):
        svg = ElementTree.fromstring(base64.b64decode(uri.partition(",")[2]))
        texts = list(svg.iter("{http://www.w3.org/2000/svg}text"))
        bold = [text.text for text in texts if re.search("700|bold", text.get("style"))]
        assert title
        assert " ".join(bold) == title
        words += [text.text for text in texts]
    return " ".join(words)


def _assert_explained(page, said, own_words):
    explained = page.locator("#terms").inner_text().lower()
    symbols = re.findall(r"\b(?:[A-Za-z]+_\w+|[A-Z]{2,}|\w+(?=/\d|=))\b", said)
    jargon = [word for word in JARGON if re.search(rf"(?i)\b{word}s?\b", said)]
    assert "validation" in jargon
    unknown = {word for word in (*symbols, *jargon) if word.lower() not in explained}
    unknown -= {*PLAIN, *own_words}
    assert not unknown, f"not explained: {unknown}"
    methods = page.locator("[id^=results] tbody th").all_text_contents()
    assert {*methods} - {"pick"} <= {*page.locator("#terms dt").all_text_contents()}
