import pytest

from shapejit._schemas import SCHEMAS

from .many_sizes import count_kernels


@pytest.mark.parametrize("name", SCHEMAS)
def test_2000_sizes_cause_at_most_16_compiles(name, device):
    assert 1 <= count_kernels(name, device) <= 16
