"""Takes the steps of several trainings together."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from drtstudy.learning.curves import curve_steps
from drtstudy.learning.devices import full_precision
from drtstudy.learning.history import LossHistory
from drtstudy.learning.lipschitz import weighted_layers
from drtstudy.learning.networks import Network
from drtstudy.learning.packs import graphs
from drtstudy.learning.packs.batches import Minibatches, PackBatch, TrainingRows, whole_samples
from drtstudy.learning.packs.buffers import Buffers
from drtstudy.learning.packs.losses import PackedForm, Terms
from drtstudy.learning.packs.networks import stack_of
from drtstudy.learning.packs.stretch import PackedStretch
from drtstudy.learning.packs.weights import PackedWeights
from drtstudy.learning.worst_case import Adversary, WorstCase
from drtstudy.settings.shared import TrainingSettings

ROWS_STEP = 4  # a batch is filled up to a multiple of this, so that folds of one sample match
GRAPH_STEPS = 20  # fewer do not repay a capture


@dataclass(eq=False)
class PackMember:
    """One training. Between calls of `train_together`, all its state is here."""

    network: Network
    form: PackedForm
    source: TrainingRows
    rows: int  # the labelled ones of a batch
    further: int  # the most rows that follow them
    settings: TrainingSettings
    history: LossHistory
    stretch: tuple[WorstCase, Adversary] | None
    moments: Tensor | None = None

    @cached_property
    def layers(self) -> list[nn.Linear | nn.Conv2d]:
        return weighted_layers(self.network) + ([self.form.head] if self.form.head else [])

    @cached_property
    def kind(self) -> Hashable:
        """Members of one kind can share their steps."""
        return (
            *(type(layer) for layer in self.network.layers),
            *(layer.weight.shape for layer in self.layers),
            self.form.loss,
            self.stretch is None,
            self.source.draws is None,
            self.settings.steps,
            _filled(self.rows),
            _filled(self.rows + self.further),
        )


Stop = tuple[PackMember, int]


def train_together(stops: Iterable[Stop]) -> None:
    """Bring each member to its number of steps. One that diverges learns so from its history."""
    packs = defaultdict(list)
    for member, stop in stops:
        if member.history.taken < stop:
            packs[member.kind, member.history.taken, stop].append(member)
    for (_, _, stop), members in packs.items():
        device = members[0].network.multiplier.device
        with torch.no_grad(), full_precision(device):
            JointTraining(members).train_to(
                stop, graphs.cuda_graph if device.type == "cuda" else None
            )


class JointTraining:
    """Of members of one kind that have taken equally many steps."""

    def __init__(self, members: Sequence[PackMember]) -> None:
        self.members = members
        first = members[0]
        self.buffers = buffers = Buffers(len(members), first.network.multiplier)
        parts = ((member.layers, member.moments, member.settings) for member in members)
        layers, moments, settings = zip(*parts, strict=True)
        self.weights = PackedWeights(layers, moments, settings, buffers)
        own = self.weights.layers.copy()
        head = own.pop() if first.form.head else None
        self.stack = stack_of([member.network for member in members], own, buffers)
        self.loss = first.form.loss([member.form for member in members], head, buffers)
        sources = [member.source for member in members]
        rows = _filled(first.rows + first.further)
        self.minibatches = Minibatches(sources, rows, buffers) if first.source.draws else None
        if not self.minibatches:
            self._take(whole_samples(sources, rows, buffers))
        self.stretch: PackedStretch | None = None
        if stretches := [member.stretch for member in members if member.stretch]:
            shape = _filled(first.rows), first.source.x.shape[1]
            self.stretch = PackedStretch(stretches, [own.rows for own in members], shape, buffers)

    def train_to(self, stop: int, capture: graphs.Capture | None = None) -> None:
        start = self.members[0].history.taken
        settings = self.members[0].settings
        points = set(curve_steps(settings.steps))
        replay = None
        recorded: dict[int, Terms] = {}
        for step in range(start, stop):
            self._load(step)
            if capture and step == start + 1 and stop - step >= GRAPH_STEPS:
                replay = graphs.checked(self._step, self.weights.state, capture)
            terms = replay() if replay else self._step(step == start or step in points)
            if step in points:
                recorded[step] = {name: term.clone() for name, term in terms.items()}
        self._unpack(stop, recorded)

    def _unpack(self, taken: int, recorded: dict[int, Terms]) -> None:
        curves = {s: {name: t.tolist() for name, t in at.items()} for s, at in recorded.items()}
        for n, moments in enumerate(self.weights.unpack()):
            own = {step: {name: v[n] for name, v in at.items()} for step, at in curves.items()}
            self.members[n].moments = moments
            self.members[n].history.extend(own, taken)

    def _load(self, step: int) -> None:
        """All that is not the same from step to step. It stays outside a graph."""
        if self.minibatches:
            self.minibatches.draw()
        if self.stretch:
            self.stretch.draw()
        self.weights.load(step)

    def _take(self, batch: PackBatch) -> None:
        self.x = batch.x
        self.loss.load(batch.labels, batch.links)

    def _step(self, with_terms: bool = True) -> Terms:
        """It never reads a value from the device."""
        if self.minibatches:
            self._take(self.minibatches.gathered())
        terms: Terms | None = {} if with_terms else None
        z, backward = self.stack.forward(self.x, "clean")
        gradient = self.loss.gradient(z, terms)
        if self.stretch:
            self.stretch.add(self.stack, self.x, z, gradient, terms)
        backward(gradient)
        self.weights.update()
        return terms or {}


def _filled(rows: int) -> int:
    return math.ceil(rows / ROWS_STEP) * ROWS_STEP
