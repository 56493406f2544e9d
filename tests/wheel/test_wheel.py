"""What scripts/wheel has written to dist/, in a root with only glibc and Python."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

ROOT = Path(__file__).parents[2]
WORK = ROOT / "build/wheel"
PYTHONS = sorted(WORK.glob("python3.*"))
(WHEEL,) = ROOT.glob("dist/*.whl")
(ARCHIVE,) = ROOT.glob("dist/*.tar.xz")


def output(*command):
    return subprocess.check_output(command, text=True)


def in_bare_root(folders, *command, **variables):
    """It sees `folders`, an empty /tmp and no network."""
    (glibc,) = WORK.glob("toolchain/*/sysroot/lib64")
    words = ["--unshare-all", "--clearenv", "--proc", "/proc", "--dev", "/dev"]
    words += ["--tmpfs", "/tmp", "--ro-bind", glibc, "/lib64"]
    for folder in folders:
        words += ["--ro-bind", folder, folder]
    for name, value in {"HOME": "/tmp", **variables}.items():
        words += ["--setenv", name, value]
    return output(WORK / "toolchain/bin/bwrap", *words, *command)


def run_installed(python, packages, folder, script):
    pip = [python / "bin/python", "-m", "pip", "install", "--quiet", "--target", folder]
    subprocess.check_call([*pip, *packages])
    return in_bare_root(
        [python, folder],
        *[python / "bin/python", "-c", script],
        PYTHONPATH=folder,
        LD_LIBRARY_PATH=python / "lib",  # For libgcc and zlib, as manylinux allows.
    )


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    zipfile.ZipFile(WHEEL).extractall(folder)
    return folder / "shapejit"


@pytest.fixture(scope="module")
def binaries(package):
    files = (path for path in package.rglob("*") if path.is_file())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def test_it_is_small_enough_for_pypi():
    assert WHEEL.stat().st_size < 100_000_000


def test_it_passes_auditwheel():
    report = output(sys.executable, "-m", "auditwheel", "show", WHEEL)
    (minor,) = re.findall(r'platform\s+tag:\s+"manylinux_2_(\d+)_', report)
    assert int(minor) <= 28


def test_it_exports_only_its_own_symbols(package):
    libraries = [*package.glob("*.so"), *package.glob("lib/*.so")]
    assert len(libraries) == len(PYTHONS) + 2
    for library in libraries:
        lines = output("nm", "--dynamic", "--defined-only", "--demangle", library)
        assert not re.findall(r" [^A] .*(llvm|clang|absl|LLVM|__cxa_)", lines), library


def test_it_looks_for_libraries_only_beside_itself(binaries):
    for binary in binaries:
        paths = re.findall(r"PATH\).*\[(.*)\]", output("readelf", "--dynamic", binary))
        for folder in ":".join(paths).split(":"):
            assert not folder.startswith("/"), binary


def test_it_has_the_licences(package):
    names = " ".join(path.name for path in (package / "licenses").iterdir())
    for name in "llvm", "clang", "abseil", "curl", "sodium", "openssl", "nanobind":
        assert name in names


@pytest.mark.parametrize("python", PYTHONS, ids=lambda path: path.name)
def test_each_python_compiles_and_runs(python, tmp_path):
    script = (
        "import array, os, shapejit as sj;"
        "print(memoryview(sj.fmod(array.array('i', [7]), 4))[0],"
        "      sj.stats()['compiles'], os.confstr('CS_GNU_LIBC_VERSION'))"
    )
    assert run_installed(python, [WHEEL], tmp_path, script) == "3 1 glibc 2.28\n"


def test_the_network_worker_starts(tmp_path):
    script = (
        "from shapejit.__main__ import main; import sys;"
        "sys.argv[1:] = 'cache', 'keygen', '/tmp/key'; main()"
    )
    public_key = run_installed(PYTHONS[0], [WHEEL], tmp_path, script)
    assert re.fullmatch("[0-9a-f]{64}\n", public_key)


def test_minilm_runs_through_the_plugin(tmp_path):
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    script = f"""if True:
        import numpy as np, onnxruntime as ort, shapejit.onnxruntime
        model = {shutil.copy(model, tmp_path)!r}
        options = ort.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        ids = np.arange(2000, 2040).reshape(2, 20)
        feed = dict(input_ids=ids, attention_mask=ids**0, token_type_ids=0 * ids)
        (ours,) = shapejit.onnxruntime.session(model, options).run(None, feed)
        (theirs,) = ort.InferenceSession(model).run(None, feed)
        print(np.abs(ours - theirs).max())
    """
    packages = [f"{WHEEL}[onnxruntime]"]
    assert float(run_installed(WORK / "python3.12", packages, tmp_path, script)) < 1e-4


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    (prefix,) = folder.iterdir()
    return prefix


def test_the_archive_has_the_gpu_devices(prefix):
    listing = output(prefix / "bin/shapejit", "devices")
    assert "cuda" in listing
    assert "hip" in listing
    assert "headers" not in listing


def test_c_and_cpp_link_against_the_archive(prefix, tmp_path):
    where = f"-DCMAKE_PREFIX_PATH={prefix}"
    output("cmake", "-S", ROOT / "examples", "-B", tmp_path, where)
    output("cmake", "--build", tmp_path, "--target", "remainders", "engine")
    assert output(tmp_path / "remainders") == "fmod([9, -7], 4) = [1, -3]\n"
    assert output(tmp_path / "engine").endswith("tokens=100000 ends with 2 4 6 6\n")


def test_the_remote_cache_passes_its_tests(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path]
    subprocess.check_call([*pip, WHEEL])
    tests = [sys.executable, "-m", "pytest", "--quiet", ROOT / "tests/remote"]
    subprocess.check_call(["env", f"PYTHONPATH={tmp_path}", *tests])
