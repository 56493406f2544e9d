"""The package in a host's process: settings, threads, fork and exit."""

import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import shapejit as sj

PRELUDE = """
import array, os, sys, threading
import shapejit as sj

def remainders(code="f", size=1):
    return set(memoryview(sj.fmod(array.array(code, [7]) * size, 4)))
"""


def run_script(script, stderr="", **environment):
    """Runs it in a new interpreter, which must succeed. `stderr` is a pattern."""
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(stderr, done.stderr), done.stderr
    return done.stdout


def test_needs_no_other_package():
    run_script("""
        assert remainders() == {3}
        assert not {"numpy", "torch"} & set(sys.modules)
    """)


def test_stats_outlast_a_change_of_settings(tmp_path):
    script = """
        assert set(sj.stats().values()) == {0}
        remainders(), remainders()
        sj.set_deterministic(True)
        remainders()
        stats = sj.stats()
        assert stats.pop("compile_seconds") > 0
        assert stats.pop("bundle_hits") == stats.pop("remote_hits") == 0
        assert stats == {"compiles": 1, "disk_hits": 1, "memory_hits": 1}, stats
    """
    run_script(script, SHAPEJIT_CACHE_DIR=tmp_path)


def test_num_threads_applies_to_calls_and_to_earlier_plans():
    run_script("""
        def threads():
            return len(os.listdir("/proc/self/task"))

        large = array.array("f", [7]) * (1 << 22)
        sj.set_num_threads(1)
        f = sj.jit(lambda x: sj.fmod(x, 4), "f32[n]")
        kept = sj.fmod(large, 4), f(large)
        assert threads() == 1
        sj.set_num_threads(3)
        f(large)
        assert threads() == min(3, len(os.sched_getaffinity(0)))
        assert memoryview(kept[0])[-1] == 3
    """)


def test_a_cache_miss_when_compiling_is_off(tmp_path):
    script = """
        try:
            remainders()
        except sj.CacheMissError as error:
            print(error)
    """
    said = run_script(script, SHAPEJIT_CACHE_DIR=tmp_path, SHAPEJIT_COMPILE="never")
    assert "compiling is off" in said


@pytest.fixture
def shared_folder(tmp_path):
    """One that the disk cache will not use."""
    tmp_path.chmod(0o775)
    return tmp_path


WARNING = r"<string>:\d+: ShapejitWarning: {}.*\n(  .*\n)?"


def test_a_warning_is_issued_once(shared_folder):
    script = """
        remainders()
        sj.set_num_threads(3)
        sj.jit(lambda x: sj.fmod(x, 4), "f32[n]")
    """
    said = WARNING.format("kernels are not being saved")
    run_script(script, said, SHAPEJIT_CACHE_DIR=shared_folder)


def test_warnings_as_errors_come_one_at_a_time(tmp_path):
    script = """
        import warnings
        warnings.simplefilter("error", sj.ShapejitWarning)

        for call in remainders, lambda: sj.jit(lambda x: sj.fmod(x, 4), "f32[n]"):
            try:
                call()
            except sj.ShapejitWarning as warning:
                print(ascii(warning))
        assert remainders() == {3}
    """
    (tmp_path / "damaged").write_text("no bundle")
    bundles = f"{tmp_path}/missing\udcff:{tmp_path}/damaged"
    first, second = run_script(script, SHAPEJIT_BUNDLES=bundles).splitlines()
    assert r"missing\ufffd is not used" in first
    assert "damaged is not used" in second


def test_a_warning_comes_before_the_error_that_it_explains(tmp_path):
    script = """
        import contextlib
        with contextlib.suppress(sj.CacheMissError):
            remainders()
        os._exit(0)
    """
    run_script(
        script,
        WARNING.format("bundle .* is not used"),
        SHAPEJIT_BUNDLES=tmp_path / "missing",
        SHAPEJIT_CACHE_DIR=tmp_path,
        SHAPEJIT_COMPILE="never",
    )


def test_a_recording_that_fails_warns(tmp_path):
    script = """
        remainders()
        os.remove(os.environ["SHAPEJIT_RECORD"])
        os.mkdir(os.environ["SHAPEJIT_RECORD"])
        remainders("i")
    """
    run_script(script, WARNING.format(".*record"), SHAPEJIT_RECORD=tmp_path / "record")


def test_threads_that_compile_at_once_warn_once(shared_folder):
    script = """
        import warnings

        def show(message, category, *where):
            print(category.__name__, remainders())

        warnings.showwarning = show
        threads = [threading.Thread(target=remainders, args=code) for code in "fdih"]
        for step in threading.Thread.start, threading.Thread.join:
            list(map(step, threads))
    """
    said = run_script(script, SHAPEJIT_CACHE_DIR=shared_folder)
    assert said == "ShapejitWarning {3.0}\n"


@pytest.mark.parametrize(
    ("level", "said"),
    [
        ("off", ""),
        ("warning", "shapejit: warning: kernels.*\n" + WARNING.format("kernels")),
        ("info", "shapejit: compiled fmod.*\n(.*\n)+" + WARNING.format("kernels")),
    ],
    ids=["off", "warning", "info"],
)
def test_the_log_goes_to_standard_error(shared_folder, level, said):
    run_script(
        "remainders()", said, SHAPEJIT_CACHE_DIR=shared_folder, SHAPEJIT_LOG=level
    )


def test_missing_llvm_says_how_to_install_it(tmp_path):
    prefix = (Path(sj.__file__).parent / "bin").resolve().parent
    needed = subprocess.check_output(
        ["ldd", prefix / "libexec/shapejit/shapejit-clang"]
    )
    (name,) = (word for word in needed.decode().split() if word.startswith("libclang"))
    (tmp_path / name).touch()
    script = """
        try:
            remainders()
        except RuntimeError as error:
            print(error)
    """
    said = run_script(script, SHAPEJIT_CACHE_DIR=tmp_path, LD_LIBRARY_PATH=tmp_path)
    assert "sudo apt-get install libllvm" in said


def test_a_forked_child_runs_and_compiles(tmp_path):
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        sj.set_num_threads(2)
        assert remainders("f", 1 << 20) == {3}
        child = os.fork()
        assert remainders("f", 1 << 20) == remainders("i" if child else "h") == {3}
        if child:
            assert os.waitpid(child, 0)[1] == 0
    """
    run_script(script, SHAPEJIT_CACHE_DIR=tmp_path)


def test_other_threads_run_during_a_compile(tmp_path):
    # With no switches forced, the main thread runs only if the GIL is given up.
    script = """
        sys.setswitchinterval(1000)
        x = array.array("f", [7])
        for work in [lambda: sj.fmod(x, 4, out=x),
                     lambda: sj.jit(lambda y: sj.fmod(y, 4), "i32[n]")]:
            before = sj.stats()["compiles"]
            finished = []
            thread = threading.Thread(target=lambda: finished.append(work()))
            thread.start()
            assert not finished
            thread.join()
            assert finished and sj.stats()["compiles"] > before
    """
    run_script(script, SHAPEJIT_CACHE_DIR=tmp_path)


def test_exit_while_daemon_threads_are_in_calls():
    run_script("""
        def work(started):
            x = array.array("f", [7]) * 10_000
            while True:
                sj.fmod(x, 4)
                started.set()

        for _ in range(4):
            started = threading.Event()
            threading.Thread(target=work, args=[started], daemon=True).start()
            started.wait()
    """)


def test_each_thread_gets_its_own_results_and_errors():
    def work(index):
        zeros, one = np.zeros(3, "f4"), np.ones(1, "f4")
        try:
            return sj.index_copy(
                zeros, 0, np.array([index]), one, device="sim"
            ).argmax()
        except IndexError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [0, 1, 2, 3] * 25)) == [0, 1, 2, None] * 25


def test_gpu_arrays_run_on_their_frameworks_stream():
    double = Path(sj.__file__).parents[2] / "tests/gpu_devices/doubles/libcuda.so.1"
    if not double.exists():
        pytest.skip("the double of CUDA's driver is not built")
    said = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("on_cuda_double.py"), double],
        text=True,
    )
    assert "the stream belongs to another device" in said
