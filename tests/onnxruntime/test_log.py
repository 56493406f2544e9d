"""The library's warnings reach a session's log at its default level."""

import numpy as np
import pytest
from sessions import parse

import shapejit.onnxruntime

# Two partitions, each with a kernel of its own.
MODEL = parse("""(float[n] x) => (float[] y)
    { a = Neg(x)  b = Atan(a)  y = Abs(b) }""").SerializeToString()


@pytest.fixture
def log_of_a_session(capfd):
    def log_of_a_session():
        shapejit.onnxruntime.session(MODEL, claim_all=True).run(
            None, {"x": np.float32([1])}
        )
        return capfd.readouterr().err.splitlines()

    return log_of_a_session


def warnings_in(lines):
    return [line for line in lines if "[W:onnxruntime" in line and "shapejit:" in line]


def test_all_is_quiet_if_all_is_well(log_of_a_session):
    assert not any("shapejit" in line for line in log_of_a_session())


def test_a_cache_that_is_not_used(log_of_a_session, monkeypatch, tmp_path):
    tmp_path.chmod(0o775)
    monkeypatch.setenv("SHAPEJIT_CACHE_DIR", str(tmp_path))
    (warning,) = warnings_in(log_of_a_session())
    assert str(tmp_path) in warning
    assert "chmod go-w" in warning


def test_a_missing_bundle(log_of_a_session, monkeypatch, tmp_path):
    monkeypatch.setenv("SHAPEJIT_BUNDLES", str(tmp_path / "absent"))
    (warning,) = warnings_in(log_of_a_session())
    assert "absent is not used: cannot open" in warning
    monkeypatch.setenv("SHAPEJIT_LOG", "off")
    assert not warnings_in(log_of_a_session())


def test_lines_that_the_variable_asks_for_are_seen(log_of_a_session, monkeypatch):
    monkeypatch.setenv("SHAPEJIT_LOG", "info")
    assert any("neg(" in line for line in log_of_a_session())
