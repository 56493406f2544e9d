"""A server that is down, slow, full or lying costs a compile and one warning."""

import shutil
import socket

import pytest
from fleet import ONE_KERNEL, THREE_CALLS, Fleet, keygen
from servers import PASSWORD, free_ports


def assert_compiles_and_warns(outcome, cause, compiles=1):
    assert (outcome.compiles, outcome.remote_hits) == (compiles, 0)
    (warning,) = outcome.warnings
    assert cause in warning


def test_down(tmp_path):
    fleet = Fleet(tmp_path, f"http://127.0.0.1:{free_ports(1)[0]}")
    assert_compiles_and_warns(fleet.run(THREE_CALLS, signs=True), "connect", 3)


def test_one_that_never_answers_is_asked_once_by_all_runtimes(tmp_path):
    script = f"{ONE_KERNEL}; sj.set_deterministic(True)\n{THREE_CALLS}"
    with socket.create_server(("127.0.0.1", 0)) as server:
        fleet = Fleet(tmp_path, f"http://127.0.0.1:{server.getsockname()[1]}")
        assert_compiles_and_warns(fleet.run(script), "too slow", 3)
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()


def test_slow(fleet, nginx, place):
    fleet.run(THREE_CALLS, signs=True)
    shutil.copytree(nginx.root / place, nginx.root / "trickle" / place)
    url = f"{nginx.url}/trickle/{place}"
    outcome = fleet.run(THREE_CALLS, signs=True, SHAPEJIT_REMOTE_CACHE=url)
    assert_compiles_and_warns(outcome, "too slow", 3)


def test_uploads_that_stall_hold_up_no_call(nginx, tmp_path):
    """A call that had waited for one would have warned before the last line."""
    script = THREE_CALLS + "import sys; print('called', file=sys.stderr)"
    outcome = Fleet(tmp_path, f"{nginx.url}/stalled").run(script, signs=True)
    assert outcome.log.startswith("called\n")
    assert_compiles_and_warns(outcome, "too slow", 3)


def test_a_session_of_the_plugin_warns_as_it_ends(nginx, tmp_path):
    script = """
import onnx.parser, shapejit.onnxruntime
text = '<ir_version: 10, opset_import: ["" : 21]> g (float[n] x) => (y) { y = Sin(x) }'
model = onnx.parser.parse_model(text).SerializeToString()
shapejit.onnxruntime.session(model, claim_all=True)
"""
    (warning,) = (
        Fleet(tmp_path, f"{nginx.url}/stalled").run(script, signs=True).warnings
    )
    assert "too slow" in warning


def test_a_proxys_password_is_not_shown(fleet):
    outcome = fleet.run(http_proxy=f"http://ann:{PASSWORD}@127.0.0.1:port")
    assert_compiles_and_warns(outcome, "proxy")
    assert PASSWORD not in outcome.log


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("full", "PUT with status 507"),
        ("broken", "GET with status 500"),
        ("moved", "GET with status 302"),
        ("portal", "not an entry"),
    ],
)
def test_refusals(nginx, tmp_path, folder, cause):
    fleet = Fleet(tmp_path, f"{nginx.url}/{folder}")
    assert_compiles_and_warns(fleet.run(signs=True), cause)
    assert not nginx.requests("elsewhere")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "damaged"),
        (lambda data: data + b"\0", "damaged"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "damaged"),
        (lambda data: data[:16] + bytes(64) + data[80:], "damaged"),
        (lambda data: data[80:], "not an entry"),
        (lambda data: b"", "not an entry"),
        (lambda data: data + bytes(33 << 20), "more than an entry may have"),
    ],
)
def test_a_damaged_entry_is_replaced(fleet, nginx, place, damage, cause):
    fleet.run(signs=True)
    (entry,) = (nginx.root / place).iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert_compiles_and_warns(fleet.run(signs=True), cause)
    assert fleet.run().remote_hits == 1


def test_an_entry_for_another_kernel(fleet, nginx, place):
    fleet.run(THREE_CALLS, signs=True)
    entries = list((nginx.root / place).iterdir())
    contents = [entry.read_bytes() for entry in entries]
    for entry, content in zip(entries, contents[1:] + contents[:1], strict=True):
        entry.write_bytes(content)
    assert_compiles_and_warns(fleet.run(THREE_CALLS), "signed it for this kernel", 3)


def test_an_entry_that_a_stranger_signed(fleet):
    stranger = fleet.folder / "stranger"
    keygen(stranger)
    fleet.run(SHAPEJIT_REMOTE_SIGNING_KEY=stranger, SHAPEJIT_REMOTE_TRUSTED_KEYS="")
    for signing_key in "", stranger:
        outcome = fleet.run(SHAPEJIT_REMOTE_SIGNING_KEY=signing_key)
        assert_compiles_and_warns(outcome, "no key of SHAPEJIT_REMOTE_TRUSTED_KEYS")


def test_a_key_that_is_not_trusted_reads_but_uploads_nothing(fleet, nginx, place):
    fleet.run(signs=True)
    stranger = fleet.folder / "stranger"
    public_key = keygen(stranger)
    outcome = fleet.run(THREE_CALLS, SHAPEJIT_REMOTE_SIGNING_KEY=stranger)
    assert (outcome.compiles, outcome.remote_hits) == (2, 1)
    (warning,) = outcome.warnings
    assert public_key in warning
    assert nginx.requests(place).count("PUT") == 1


def test_uploads_that_stall_do_not_stop_reads(fleet, nginx, place):
    fleet.run(signs=True)
    shutil.copytree(nginx.root / place, nginx.root / "stalled" / place)
    script = f"sj.neg(array.array('f', [1])); sj.set_deterministic(True); {ONE_KERNEL}"
    url = f"{nginx.url}/stalled/{place}"
    outcome = fleet.run(script, signs=True, SHAPEJIT_REMOTE_CACHE=url)
    assert (outcome.compiles, outcome.remote_hits) == (1, 1)
