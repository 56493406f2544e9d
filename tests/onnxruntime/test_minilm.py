"""A real sentence encoder, whole, with no node left to the CPU provider."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from sessions import assert_same, partitions, with_plugin, without_plugin

ROOT = Path(__file__).parents[2]
VOCABULARY = 30522


@pytest.fixture(scope="module")
def model():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


@pytest.fixture(scope="module", autouse=True)
def warm_cache(cold):
    """Spares every other session and process from compiling the model again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHAPEJIT_CACHE_DIR", str(cold[0] / "cache"))
        yield


@pytest.fixture(scope="module")
def ours(model):
    return with_plugin(model, fallback=False)


@pytest.fixture(scope="module")
def theirs(model):
    return without_plugin(model)


def tokens(batch, length):
    """Random sentences, of which all but the first are padded."""
    random = np.random.default_rng([batch, length])
    lengths = [length, *random.integers(1, length + 1, batch - 1)]
    mask = (np.arange(length) < np.array(lengths)[:, None]).astype(np.int64)
    return {
        "input_ids": random.integers(0, VOCABULARY, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, mask.shape) * mask,
    }


def assert_close(actual, expected):
    assert_same(actual, expected, rtol=0, atol=1e-4)


def test_is_one_partition(ours):
    assert len(partitions(ours)) == 1


SIZES = [(1, 1), (1, 7), (1, 256), (1, 512), (3, 61), (8, 16), (3, 129), (17, 33)]
SIZES += [(32, 1), (32, 256)]


@pytest.mark.parametrize(("batch", "length"), SIZES)
def test_agrees_with_the_cpu_provider(ours, theirs, batch, length):
    feed = tokens(batch, length)
    assert_close(ours.run(None, feed), theirs.run(None, feed))


def test_a_sentence_that_is_all_padding(ours, theirs):
    feed = tokens(2, 9)
    feed["attention_mask"][1] = 0
    assert_close(ours.run(None, feed), theirs.run(None, feed))


@pytest.mark.parametrize("threads", [1, 3])
def test_runs_from_several_threads_at_once(model, theirs, threads):
    session = with_plugin(model, fallback=False, threads=threads)
    feeds = [tokens(1 + i % 4, 1 + 3 * i) for i in range(16)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    for feed, result in zip(feeds, results, strict=True):
        assert_close(result, theirs.run(None, feed))


def test_bad_input_is_an_error_and_the_session_goes_on(ours, theirs):
    unknown_word = tokens(2, 5)
    unknown_word["input_ids"][0, 3] = VOCABULARY
    with pytest.raises(Exception, match=f"INVALID_ARGUMENT.*{VOCABULARY}"):
        ours.run(None, unknown_word)
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*51[23]"):
        ours.run(None, tokens(1, 513))
    feed = tokens(2, 5)
    assert_close(ours.run(None, feed), theirs.run(None, feed))


SERVER = """
import json
import sys
import numpy as np
import onnxruntime
import shapejit.onnxruntime

options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = shapejit.onnxruntime.session(sys.argv[1], options)
print("READY", file=sys.stderr, flush=True)
for feed in json.load(sys.stdin):
    (result,) = session.run(None, feed)
np.save(sys.argv[2], result)
"""


def serve(model, folder, **variables):
    """Runs the model in a new process, which leaves its last result in `folder`."""
    feeds = [tokens(*size) for size in [(1, 1), (1, 100), (16, 2), (3, 61)]]
    return subprocess.run(
        [sys.executable, "-c", SERVER, model, folder / "result.npy"],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join(sys.path),
            **{f"SHAPEJIT_{name}": str(value) for name, value in variables.items()},
        },
        input=json.dumps(feeds, default=np.ndarray.tolist),
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.fixture(scope="module")
def cold(model, tmp_path_factory):
    """The folder and log of a recorded process that began with an empty cache."""
    folder = tmp_path_factory.mktemp("cold")
    process = serve(
        model, folder, CACHE_DIR=folder / "cache", RECORD=folder / "record", LOG="info"
    )
    assert process.returncode == 0, process.stderr
    return folder, process.stderr


def test_nothing_is_compiled_once_the_session_exists(cold):
    before, after = cold[1].split("READY")
    assert "compiled" in before
    assert "compiled" not in after


def test_a_recorded_bundle_serves_with_compiling_off(model, theirs, cold, tmp_path):
    frozen = {"CACHE_DIR": tmp_path / "empty", "COMPILE": "never"}
    refused = serve(model, tmp_path, **frozen)
    assert refused.returncode != 0
    assert "compiling is off" in refused.stderr

    folder, bundle = cold[0], tmp_path / "bundle"
    command = ["precompile", folder / "record", "--target", "cpu", "-o", bundle]
    subprocess.run([sys.executable, "-m", "shapejit", *command], check=True)
    served = serve(model, tmp_path, **frozen, BUNDLES=bundle)
    assert served.returncode == 0, served.stderr
    assert_close([np.load(tmp_path / "result.npy")], theirs.run(None, tokens(3, 61)))


def test_the_semantic_search_example():
    example = ROOT / "examples" / "semantic_search.py"
    output = subprocess.check_output(
        [sys.executable, example, "What makes bread rise?"], text=True
    )
    assert "Yeast" in output.splitlines()[0]
