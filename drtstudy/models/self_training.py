"""Turns a task with unlabelled rows into one on its labels and the surest guesses."""

from dataclasses import replace

import torch
from torch import Tensor

from drtstudy.learning.batches import Sample
from drtstudy.learning.spreading import Spreading
from drtstudy.learning.worst_case import neighbour_unit
from drtstudy.methods.base import Task
from drtstudy.settings.shared import MAX_BATCH_ROWS


def with_guesses(task: Task) -> Task:
    """It runs every round of self-training but for the last one's fit, which is the caller's."""
    config = task.config
    sample = task.sample
    if not config.self_training or sample.unlabelled is None:
        return task
    if config.needs_unit:
        task = replace(task, sample=replace(sample, spacing=neighbour_unit(sample)))
    every_row = torch.cat([sample.inputs, sample.unlabelled])
    spreading = Spreading.of(sample, 1, task.cached, task.device)
    share = config.surest
    teacher = config.method.teacher
    for rounds in range(2, config.self_training + 1):
        if teacher:
            plain = replace(
                config, method=teacher, training=replace(config.training, adversarial=0)
            )
            lesson = _taught(replace(task, config=plain), every_row, spreading, share)
            network = teacher.fit(lesson).finish().network
            spreading = spreading.within(network.embed(every_row[spreading.nodes.rows]))
        else:
            spreading = Spreading.of(sample, rounds, task.cached, task.device)
        share = (1 + share) / 2
    if not config.augment_last:
        unwarped = replace(config.training, augment="none")
        task = replace(task, config=replace(config, training=unwarped))
    return _taught(task, every_row, spreading, share)


def _taught(task: Task, every_row: Tensor, spreading: Spreading, share: float) -> Task:
    """No other trial has the same rows, so none shares its solutions."""
    config = task.config
    sample = task.sample
    most = MAX_BATCH_ROWS if config.training.full_batch else config.method.max_rows
    sure, guesses = spreading.surest(share)
    room = int(min(len(sure), max(0, most - len(sample.labels))))
    inputs = torch.cat([sample.inputs, every_row[spreading.nodes.rows[sure[:room]]]])
    labels = torch.cat([sample.labels, torch.tensor(guesses[:room])])
    taught: Sample = replace(sample, inputs=inputs, labels=labels, unlabelled=None)
    return replace(task, sample=taught, cached=lambda key, solve: solve())
