"""A session adds the times of its steps to a file when it ends."""

import numpy as np
import pytest
from sessions import parse

import shapejit.onnxruntime

# Two partitions.
MODEL = parse("""(float[n] x) => (float[] y)
    { a = Neg(x)  b = Atan(a)  y = Abs(b) }""").SerializeToString()


def profile_runs(count, path):
    session = shapejit.onnxruntime.session(MODEL, claim_all=True, profile_file=path)
    for _ in range(count):
        session.run(None, {"x": np.ones(1000, np.float32)})


def test_each_partition_of_each_session_adds_a_table(tmp_path):
    path = tmp_path / "profile.txt"
    for count in (3, 0, 2):
        profile_runs(count, path)
    tables = path.read_text().strip().split("\n\n")
    expected = [(3, "neg"), (3, "abs"), (2, "neg"), (2, "abs")]
    for table, (count, op) in zip(tables, expected, strict=True):
        assert f"The mean of {count} runs. The limits are" in table
        (row,) = (line.split() for line in table.splitlines() if f" {op}(" in line)
        assert float(row[3]) == 0.008  # The megabytes read and written.


def test_a_file_that_cannot_be_opened_is_an_error_at_once(tmp_path):
    with pytest.raises(Exception, match=r"profile_file .*absent.* No such file"):
        profile_runs(0, tmp_path / "absent" / "profile.txt")


def test_a_file_that_cannot_be_written_is_a_warning(capfd):
    profile_runs(1, "/dev/full")
    assert "cannot write its profile to '/dev/full': No space" in capfd.readouterr().err
