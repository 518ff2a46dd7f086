"""Tasks among classes never trained on: a few are enrolled from a few examples, and then asked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from drtstudy.lazy import learning, np, torch
from drtstudy.measures.base import PSEUDO_VALUES, Chance, Measure, Score
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pool import Pool
from drtstudy.seeds import seed_for
from drtstudy.settings.data import MeasureOptions

QUERIES = 20  # of each class in an episode, at most


@dataclass(frozen=True)
class _Answers:
    """One entry for each query or stranger of each episode."""

    episode: np.ndarray
    row: np.ndarray
    nearest: np.ndarray  # the class that it gets
    distance: np.ndarray  # to its own class or, for a stranger, to the nearest
    is_query: np.ndarray
    right: np.ndarray
    second: np.ndarray  # a query that would be right without the nearest class


class _OverEpisodes(Measure):
    """A row's outcome is its share of successes.

    The interval is over classes. A class changes the score by its own queries, but also by the
    hits that it costs others. The pseudo-values of a jackknife over classes hold both parts.
    """

    in_every_search = False
    needs_new_classes = True
    outcomes: str

    def threshold(self, answers: _Answers, far: float) -> float | None:
        """The distance below which an answer is accepted."""
        raise NotImplementedError

    def lost_to_strangers(
        self, on: Evaluation, answers: _Answers, weights: np.ndarray
    ) -> np.ndarray | float:
        """The score that each class costs by moving that threshold, less the average's."""
        return 0.0

    def score(self, on: Evaluation) -> Score:
        if not _has_episodes(on):
            return Score()
        return self.of_answers(on, on.once(_answers), self.outcomes)

    def of_answers(self, on: Evaluation, answers: _Answers, outcomes: str) -> Score:
        labels = on.pool.labels
        threshold = self.threshold(answers, on.pool.options.far)
        if threshold is None:
            return Score()
        accepted = answers.distance < threshold
        times_asked = np.bincount(answers.row, answers.is_query, len(labels))
        asked = times_asked > 0
        hits = np.bincount(answers.row, answers.right & accepted, len(labels))
        by_row = hits / np.where(asked, times_asked, np.nan)

        weights = answers.is_query / times_asked.clip(1)[answers.row] / asked.sum()  # in the score
        lost = _lost_to_rivals(on, answers, weights, accepted)
        lost = lost + self.lost_to_strangers(on, answers, weights)
        rows_asked = np.bincount(labels, asked).clip(1)
        blame = (lost * asked.sum() / rows_asked)[labels] * hits.any()
        pseudo_values = by_row - (blame - blame[asked].mean())
        stored = {outcomes: by_row, outcomes + PSEUDO_VALUES: pseudo_values}
        rows = {name: values.astype(np.float32) for name, values in stored.items()}
        return Score(float(np.nanmean(by_row)), rows)


class EpisodeAccuracy(_OverEpisodes):
    title = "accuracy in episodes"
    outcomes = "episode_accuracy"

    def chance(self, sizes: Sequence[int], new_classes: bool, options: MeasureOptions) -> Chance:
        return Chance(1 / options.ways)

    def threshold(self, answers: _Answers, far: float) -> float:
        return np.inf


class OpenSetRate(_OverEpisodes):
    title = "open-set identification rate"
    outcomes = "open_set_rate"

    def threshold(self, answers: _Answers, far: float) -> float | None:
        strangers = np.sort(answers.distance[~answers.is_query])
        allowed = int(far * len(strangers))
        return strangers[min(allowed, len(strangers) - 1)] if allowed else None

    def lost_to_strangers(
        self, on: Evaluation, answers: _Answers, weights: np.ndarray
    ) -> np.ndarray | float:
        """Each false accept is charged to the stranger's class and to the class that let it in."""
        far = on.pool.options.far
        strangers = ~answers.is_query
        admitted = strangers & (answers.distance < self.threshold(answers, far))
        if not admitted.any():
            return 0.0
        # The score's slope in the number of false accepts, from half to twice their rate.
        strict, lenient = np.quantile(answers.distance[strangers], [far / 2, min(2 * far, 1)])
        between = answers.right & (strict <= answers.distance) & (answers.distance < lenient)
        price = weights[between].sum() / np.log(4) / admitted.sum()
        own = on.pool.labels[answers.row]
        came = _by_class(on, own, strangers)
        let_in = _by_class(on, answers.nearest, admitted)
        got_in = _by_class(on, own, admitted)
        faced = _while_enrolled(on, answers, strangers)
        return price * (_excess(got_in, came) + _excess(let_in, faced))


def admitted_among(on: Evaluation, queries: learning.Points) -> Score:
    """The open-set rate, where these stand in for the pool's rows whenever those are queries."""
    if not _has_episodes(on):
        return Score()
    return OpenSetRate().of_answers(on, _answers(on, queries), outcomes="")


def _has_episodes(on: Evaluation) -> bool:
    return on.unseen_classes and bool(on.pool.once(_episodes))


def _lost_to_rivals(
    on: Evaluation, answers: _Answers, weights: np.ndarray, accepted: np.ndarray
) -> np.ndarray:
    """The score that each class costs by winning others' queries, less the average's."""
    won = _by_class(on, answers.nearest, weights * (answers.second & accepted))
    own = _by_class(on, on.pool.labels[answers.row], weights)
    return _excess(won, _while_enrolled(on, answers, weights) - own)


def _excess(found: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Over what each class would have if all were alike."""
    return found - found.sum() * chances / (chances.sum() or 1)


def _by_class(on: Evaluation, classes: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    return np.bincount(classes, amounts, on.pool.labels.max() + 1)


def _while_enrolled(on: Evaluation, answers: _Answers, amounts: np.ndarray) -> np.ndarray:
    """For each class, the sum over the answers of the episodes that enrol it."""
    options = on.pool.options
    labels = on.pool.labels
    enrolled = [labels[examples[:: options.shots]] for examples, _, _ in on.pool.once(_episodes)]
    by_episode = np.bincount(answers.episode, amounts)
    return _by_class(on, np.concatenate(enrolled), by_episode.repeat(options.ways))


def _answers(on: Evaluation, changed: learning.Points | None = None) -> _Answers:
    labels = on.pool.labels
    shots = on.pool.options.shots
    z = on.points.z.cpu().double()
    as_queries = z if changed is None else changed.z.cpu().double()
    found = []
    for episode, (examples, queries, strangers) in enumerate(on.pool.once(_episodes)):
        rows = np.concatenate([queries, strangers])
        enrolled = labels[examples[::shots]]
        asked = torch.cat([as_queries[queries], z[strangers]])
        blocks = learning.distance_blocks(asked, z[examples], on.model.distance)
        to_examples = torch.cat([block for _, block in blocks]).numpy()
        distances = to_examples.reshape(len(rows), len(enrolled), shots).min(axis=2)
        nearest = enrolled[distances.argmin(axis=1)]
        is_query = np.arange(len(rows)) < len(queries)
        to_own = np.where(labels[rows, None] == enrolled, distances, np.inf).min(axis=1)
        distance = np.where(is_query, to_own, distances.min(axis=1))
        right = nearest == labels[rows]
        second = ~right & is_query & ((distances <= to_own[:, None]).sum(axis=1) == 2)
        found.append(
            (np.full(len(rows), episode), rows, nearest, distance, is_query, right, second)
        )
    return _Answers(*map(np.concatenate, zip(*found, strict=True)))


def _episodes(pool: Pool) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The examples, queries and strangers of each. The pool alone decides them."""
    options, groups = pool.options, pool.inputs.groups.numpy()
    order = np.argsort(pool.labels, kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(pool.labels[order])) + 1)
    usable = [rows for rows in classes if len(np.unique(groups[rows])) > options.shots]
    if len(usable) < options.ways:
        return []
    rng, found = np.random.default_rng(seed_for(pool.seed, "episodes")), []
    for _ in range(options.episodes):
        drawn = [usable[c] for c in rng.choice(len(usable), options.ways, replace=False)]
        examples, queries = map(np.concatenate, zip(*_parted(drawn, pool, rng), strict=True))
        others = np.flatnonzero(~np.isin(pool.labels, pool.labels[examples]))
        queries, others = (r[~np.isin(groups[r], groups[examples])] for r in (queries, others))
        found.append((examples, queries, rng.permutation(others)[: len(queries)]))
    return [episode for episode in found if len(episode[1])]


def _parted(
    classes: list[np.ndarray], pool: Pool, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for rows in map(rng.permutation, classes):
        yield rows[: pool.options.shots], rows[pool.options.shots :][:QUERIES]
