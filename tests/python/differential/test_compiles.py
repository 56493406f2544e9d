import subprocess
import sys
from pathlib import Path

import pytest

import shapejit as sj


@pytest.mark.parametrize("name", sj._operators.__all__)
def test_2000_sizes_cause_at_most_16_compiles(name, device):
    # A new process has no kernels in memory, and those on disk are counted.
    script = Path(__file__).with_name("many_sizes.py")
    kernels = subprocess.check_output([sys.executable, script, name, device])
    assert 1 <= int(kernels) <= 16
