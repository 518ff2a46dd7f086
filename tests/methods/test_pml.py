"""The losses and miners of pytorch-metric-learning."""

import pytest
import torch
from pytorch_metric_learning import losses, miners

import drtstudy
from drtstudy.learning.batches import Batch, Sample
from drtstudy.learning.objective import Start
from drtstudy.methods import pml
from drtstudy.methods.base import Task
from drtstudy.methods.config import TrialConfig
from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from tests.studies import essence, only, records_of, write

Z, LABELS = torch.randn(12, 5, generator=torch.Generator().manual_seed(0)), torch.arange(12) % 3


def config_of(method, **more):
    (cell,) = cells_of(read_study({"data": "wine", "methods": {"own": method}} | more))
    return TrialConfig.of(cell.method.objective, cell.start())


@pytest.mark.parametrize(
    ("method", "loss", "miner"),
    [
        ({"objective": "supcon", "temperature": 0.3}, lambda: losses.SupConLoss(0.3), None),
        ({"objective": "arcface"}, lambda: losses.ArcFaceLoss(3, 5, margin=28.6, scale=16), None),
        (
            {"objective": "proxy_anchor", "alpha": 8},
            lambda: losses.ProxyAnchorLoss(3, 5, 0.1, 8),
            None,
        ),
        (
            {
                "objective": "triplet",
                "miner": "TripletMarginMiner",
                "miner_type_of_triplets": "hard",
            },
            lambda: losses.TripletMarginLoss(0.2),
            miners.TripletMarginMiner(type_of_triplets="hard"),
        ),
        (
            {"objective": "multi_similarity", "miner": "MultiSimilarityMiner", "miner_epsilon": 0},
            losses.MultiSimilarityLoss,
            miners.MultiSimilarityMiner(0),
        ),
        ({"objective": "CircleLoss", "gamma": 20}, lambda: losses.CircleLoss(gamma=20), None),
        (
            {"objective": "pytorch_metric_learning.losses:SoftTripleLoss", "centers_per_class": 2},
            lambda: losses.SoftTripleLoss(3, 5, centers_per_class=2),
            None,
        ),
    ],
)
def test_a_method_is_the_librarys_loss_with_these_arguments(method, loss, miner):
    objective = config_of(method).method.objective()
    objective.prepare(Start(Z, LABELS, torch.arange(12), Z))
    (peer := loss()).load_state_dict(objective.loss.state_dict())
    expected = peer(Z, LABELS, *([miner(Z, LABELS)] if miner else []))
    assert objective.terms(Z, Batch(Z, LABELS))["loss"] == expected > 0


def test_a_losss_own_weights_are_trained():
    config = config_of({"objective": "proxy_anchor"}, training={"steps": 5, "weight_decay": 0})
    fit = config.method.fit(Task(Sample(Z, LABELS, (5,)), config, 0, torch.device("cpu")))
    before = fit.objective.loss.proxies.detach().clone()
    assert (fit.finish().objective.loss.proxies - before).abs().mean() > 1e-3


def test_the_five_learn_and_repeat_exactly():
    names = ("supcon", "arcface", "triplet", "multi_similarity", "proxy_anchor")
    study = only(*names, training={"steps": 25, "lr": 0.01}, search={"trials": 0}, replicates=1)
    records = records_of(study)
    assert min(record.measures["test_accuracy"] for record in records.values()) > 0.6
    assert essence(records) == essence(records_of(study))


def test_each_method_is_scored_by_the_distance_that_it_trains(tmp_path):
    plain = (
        "from drtstudy.plugins import Objective\nclass Plain(Objective):\n  def terms(s, z, b): ..."
    )
    (tmp_path / "own.py").write_text(f"{plain}\nclass Angles(Plain):\n  distance = 'cosine'")
    methods = {
        "supcon": {},
        "ContrastiveLoss": {},
        "NCALoss": {"evaluate": {"distance": "manhattan"}},
        "plain": {"objective": "own:Plain"},
        "angles": {"objective": "own:Angles"},
    }
    cells = cells_of(read_study(write({"data": "wine", "methods": methods}, tmp_path)))
    found = [TrialConfig.of(cell.method.objective, cell.start()).distance for cell in cells]
    assert found == ["cosine", "cosine", "manhattan", "euclidean", "cosine"]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"objective": "CirclLoss"}, "Did you mean CircleLoss"),
        ({"objective": "CircleLoss", "gama": 1}, "Did you mean gamma"),
        ({"objective": "supcon", "miner": "BatchHard"}, "Did you mean BatchHardMiner"),
        ({"objective": "SelfSupervisedLoss"}, "Make it a plug-in"),
        ({"objective": "RankedListLoss"}, "needs margin, which has no default"),
        ({"objective": "PNPLoss", "variant": {"choices": ["O", "x"]}}, "is refused by pytorch"),
        ({"objective": "VICRegLoss"}, "labels are not supported"),
        ({"objective": "CircleLoss", "trained_distance": "euclidean"}, "is not a setting"),
        ({"objective": "supcon", "isometry": "worst_case"}, "needs a loss on Euclidean"),
    ],
)
def test_a_mistake_is_named(method, message):
    with pytest.raises(drtstudy.InputError, match=message):
        config_of(method)


def test_without_the_library_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(pml, "LIBRARY", "absent_library")
    with pytest.raises(drtstudy.InputError, match=r"pip install 'drtstudy\[pml\]'"):
        config_of({"objective": "supcon"})
