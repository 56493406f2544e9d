"""pip installs the last commit, and the result works away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import shapejit as sj

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    venv = tmp_path_factory.mktemp("venv")
    subprocess.check_call([sys.executable, "-m", "venv", venv])
    # Not optimising halves the time, and changes nothing that is checked here.
    quick = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
    # Older releases of pip want a host in the URL.
    url = ROOT.as_uri().replace("file://", "git+file://localhost", 1)
    install = [venv / "bin/pip", "install", quick, f"shapejit[cuda] @ {url}"]
    subprocess.check_call(install, env=os.environ | {"PYTHONPATH": ""})
    return venv


@pytest.fixture
def installed(venv, tmp_path):
    """Runs one of the environment's programs, with an empty cache."""

    def installed(program, *words, **environment):
        return subprocess.check_output(
            [venv / "bin" / program, *words],
            cwd=tmp_path,
            env={"SHAPEJIT_CACHE_DIR": tmp_path / "cache", **environment},
            text=True,
        )

    return installed


def test_the_package_compiles_and_runs(installed):
    script = (
        "import array, importlib.metadata, shapejit as sj;"
        "print(memoryview(sj.fmod(array.array('i', [7]), 4))[0],"
        "      sj.stats()['compiles'], importlib.metadata.version('shapejit'))"
    )
    assert installed("python", "-c", script).split() == ["3", "1", sj.__version__]


def test_pytorch_would_find_its_back_end(installed):
    script = (
        "from importlib.metadata import entry_points;"
        "print(entry_points(group='torch_dynamo_backends')['shapejit'].value)"
    )
    assert installed("python", "-c", script) == "shapejit.torch:backend\n"


def test_the_build_gets_the_headers_for_the_plugin(venv):
    assert any(venv.glob("lib/*/site-packages/shapejit/lib/libshapejit_onnxruntime.so"))


def test_the_command_runs(installed):
    assert installed("shapejit", "run", "fmod", "i32:[7]", "4") == "i32:[3]\n"


def test_the_package_has_its_types(venv):
    (package,) = venv.glob("lib/*/site-packages/shapejit")
    names = {path.name for path in package.iterdir()}
    assert names >= {"py.typed", "_core.pyi", "_operators.pyi"}


def test_the_cuda_extra_brings_the_compiler(installed, venv, tmp_path):
    kernel = {"op": "fmod", "inputs": ["f32[n]", "f32[n]"]}
    (tmp_path / "m.json").write_text(json.dumps({"version": 1, "kernels": [kernel]}))
    installed("shapejit", "precompile", "m.json", "--target", "cuda:sm_90")
    parts = venv.glob("lib/*/site-packages/nvidia/*/lib/libnvrtc-builtins.so.*")
    older, newer = sorted(path.name.partition(".so.")[2] for path in parts)
    assert older.startswith("12.")
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert f"release {newer}".encode() in b"".join(map(Path.read_bytes, entries))


@pytest.mark.parametrize(
    "setting",
    [
        "SHAPEJIT_LLVM_CONFIG=OFF",
        "CMAKE_DISABLE_FIND_PACKAGE_CLI11=ON",
        "CMAKE_DISABLE_FIND_PACKAGE_CURL=ON",
    ],
)
def test_building_without_a_library_says_how_to_install_it(tmp_path, setting):
    configure = ["cmake", "-S", ROOT, "-B", tmp_path, f"-D{setting}"]
    done = subprocess.run(configure, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert "sudo apt-get install g++ llvm-19-dev" in done.stderr
