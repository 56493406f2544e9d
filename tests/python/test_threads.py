"""The default number of threads, beside an OpenMP runtime that pins threads."""

import ctypes.util
import os

import pytest
from test_process import run_script

# Each leaves the main thread on one core. The second is loaded privately.
PINNERS = {
    "torch": "import torch; torch.ones(1 << 20).sum()",
    "libgomp": "import ctypes; ctypes.CDLL('libgomp.so.1')",
}

pytestmark = pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2, reason="there is one core"
)


@pytest.mark.parametrize("pinner", PINNERS)
def test_a_pinned_main_thread_takes_no_cores_from_us(pinner, tmp_path):
    if pinner == "libgomp" and not ctypes.util.find_library("gomp"):
        pytest.skip("libgomp is not installed")
    script = f"""
import time
cores = set(sorted(os.sched_getaffinity(0))[:2])
os.sched_setaffinity(0, cores)
{PINNERS[pinner]}
pinned = os.sched_getaffinity(0)
assert len(pinned) == 1
before = set(map(int, os.listdir("/proc/self/task")))
remainders("f", 1 << 22)
(helper,) = set(map(int, os.listdir("/proc/self/task"))) - before
while open(f"/proc/self/task/{{helper}}/comm").read() != "shapejit\\n":
    time.sleep(0.001)
assert os.sched_getaffinity(helper) == cores
assert os.sched_getaffinity(0) == pinned

parent = lambda pid: open(f"/proc/{{pid}}/stat").read().rpartition(")")[2].split()[1]
workers = []
for pid in filter(str.isdigit, os.listdir("/proc")):
    try:
        if int(parent(pid)) == os.getpid():
            workers.append(os.sched_getaffinity(int(pid)))
    except OSError:
        pass
assert workers == [cores], workers
"""
    run_script(
        script, OMP_PROC_BIND="true", OMP_PLACES="threads", SHAPEJIT_CACHE_DIR=tmp_path
    )


@pytest.mark.parametrize("early", [True, False], ids=["as taskset does", "afterwards"])
def test_a_process_that_is_held_to_one_core_stays_there(early):
    if not ctypes.util.find_library("gomp"):
        pytest.skip("libgomp is not installed")
    steps = ["os.sched_setaffinity(0, last)", PINNERS["libgomp"]]
    script = f"""
last = {{max(os.sched_getaffinity(0))}}
{"; ".join(steps if early else reversed(steps))}
remainders("f", 1 << 22)
assert os.listdir("/proc/self/task") == [str(os.getpid())]
assert os.sched_getaffinity(0) == last
"""
    run_script(script, OMP_PROC_BIND="true")


def test_a_second_openmp_runtime_is_not_started(tmp_path):
    """LLVM's runtime aborts if it starts beside another copy of itself."""
    script = f"""
import ctypes, shutil, torch
torch.ones(1 << 20).sum()
for line in open("/proc/self/maps"):
    if "/libomp" in line or "/libiomp" in line:
        ctypes.CDLL(shutil.copy(line.split()[-1], "{tmp_path}/libomp-copy.so"))
        break
os.sched_setaffinity(0, {{max(os.sched_getaffinity(os.getppid()))}})
remainders("f", 1 << 22)
"""
    run_script(script, OMP_PROC_BIND="true")
