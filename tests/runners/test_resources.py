import pytest

from drtstudy.errors import InputError
from drtstudy.runners.resources import allocate
from drtstudy.study.plan import ResourceOptions


@pytest.mark.parametrize(
    ("options", "cuda", "expected"),
    [
        ({}, True, (0.25, 8)),
        ({}, False, (0, 20)),
        ({"gpu": 0.0, "cpu": 3}, True, (0, 6)),
        ({"gpu": 0.4}, True, (0.4, 4)),
    ],
)
def test_trials_are_packed_node_by_node(options, cuda, expected):
    nodes = [{"CPU": 4}, {"CPU": 16, "GPU": 2}]
    share = allocate(ResourceOptions(**options), nodes, cuda)
    assert (share.gpu, share.count_on(nodes)) == expected


@pytest.mark.parametrize("options", [{"cpu": 5}, {"gpu": 0.5}])
def test_a_request_that_no_node_can_meet_is_refused(options):
    with pytest.raises(InputError, match="the nodes have 4 CPUs and 0 GPUs"):
        allocate(ResourceOptions(**options), [{"CPU": 4}, {"CPU": 4}], True)
