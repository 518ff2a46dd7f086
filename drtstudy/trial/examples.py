"""Some test rows on which a model errs, by itself or under attack, as text and small pictures."""

import base64
import io

import numpy as np
from PIL import Image

from drtstudy.data.dataset import Dataset
from drtstudy.data.input_space import pixel_range
from drtstudy.inputs.images.decoding import pixels, upright_size
from drtstudy.ledger.examples import Pair, Shown
from drtstudy.measures.calibration_error import CONFIDENCE
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.stresses.attack import Attack
from drtstudy.measures.stresses.measure import StressMeasure

MOST_MISTAKES = 12
MOST_ATTACKED = 6
LONGEST_SIDE = 96
LONGEST_TEXT = 300


def mistakes(test: Evaluation, data: Dataset, outcomes: dict[str, np.ndarray]) -> list[Pair]:
    """Those of which it was surest, as the trial recorded them."""
    predicted = outcomes["predicted"]
    wrong = np.flatnonzero((predicted >= 0) & (predicted != test.pool.labels))
    sureness = outcomes.get(CONFIDENCE, np.zeros(len(predicted)))
    wrong = wrong[np.argsort(-sureness[wrong], kind="stable")][:MOST_MISTAKES]
    if not len(wrong):
        return []
    model = test.model
    gallery = model.gallery.take(np.flatnonzero(model.gallery.rows >= 0))  # without class names
    features = test.pool.through(model.stages.features)[wrong].cpu().numpy()
    nearest = gallery.rows[gallery.nearest(features, model.distance)[0].row.numpy()]
    ends = _black_and_white(data, gallery.rows)
    return [
        Pair(
            row=_shown(data, row, ends),
            beside=_shown(data, other, ends),
            answer=data.classes[label],
        )
        for row, other, label in zip(test.pool.rows[wrong], nearest, predicted[wrong], strict=True)
    ]


def attacked(
    test: Evaluation, data: Dataset, measure: StressMeasure, outcomes: dict[str, np.ndarray]
) -> list[Pair]:
    """Some that the trial's attack turned. It kept no image, so they are attacked again."""
    attack = measure.stress
    assert isinstance(attack, Attack)
    assert measure.level.size
    fell = outcomes.get(measure.outcomes or "", np.ones(1)) == 0
    rows = np.flatnonzero(fell & (test.predicted == test.pool.labels))
    rows = np.random.default_rng(0).permutation(rows)[:MOST_ATTACKED]
    ends = _black_and_white(data, test.train.pool.rows)
    pairs = []
    for found in attack.fooled(test, rows, measure.level.size) if len(rows) else ():
        row = _shown(data, test.pool.rows[found.row], ends)
        before, after = (row | {"png": _png(image, ends)} for image in (found.before, found.after))
        pairs.append(Pair(row=before, beside=after, answer=data.classes[found.label]))
    return pairs


def _black_and_white(data: Dataset, rows: np.ndarray) -> tuple[float, float]:
    return pixel_range(data, rows)[:2] if len(data.shape) > 1 else (0, 255)


def _shown(data: Dataset, row: int, ends: tuple[float, float]) -> Shown:
    name = row if data.names is None else data.names[row]
    is_file = data.intake.images or (data.positions is None and data.names is not None)
    text = data.items[row] if data.intake.text else ""
    png = ""
    if len(data.shape) > 1:
        png = _png(data.x[row].reshape(data.shape), ends)
    elif data.images:
        size = np.array(upright_size(data.items[row]))
        small = np.ceil(size * min(1, LONGEST_SIDE / size.max())).astype(int).tolist()
        png = _png(pixels([data.items[row]], small)[0], ends)
    return Shown(
        name=str(name) if is_file else f"row {name}",
        label=data.classes[data.labels[row]],
        text=text[:LONGEST_TEXT] + "…" * (len(text) > LONGEST_TEXT),
        png=png,
    )


def _png(image: np.ndarray, ends: tuple[float, float]) -> str:
    """Of (channels, height, width)."""
    black, white = ends
    levels = 255 * (image.astype(float) - black) / (white - black or 1)
    shades = levels.clip(0, 255).round().astype(np.uint8)
    picture = Image.fromarray(np.moveaxis(shades[:3], 0, -1) if len(shades) >= 3 else shades[0])
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    content = io.BytesIO()
    picture.save(content, "png")
    return base64.b64encode(content.getvalue()).decode()
