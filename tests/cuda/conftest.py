import pytest
import torch

from tests.cuda.stand_in import standing_in


@pytest.fixture
def gpu():
    """The stand-in, or None on hardware."""
    if torch.cuda.is_available():
        yield None
    else:
        with standing_in() as stand_in:
            yield stand_in


@pytest.fixture
def stand_in():
    if torch.cuda.is_available():
        pytest.skip("needs a torch without a GPU")
    with standing_in() as stand_in:
        yield stand_in
