"""One machine compiles, and the others do not."""

import json

import pytest
from fleet import MODEL, ONE_KERNEL, THREE_CALLS, Fleet, finish, keygen
from servers import PASSWORD, wait_for


def assert_eight_start_with_no_compile(fleet):
    first = fleet.run(MODEL, signs=True)
    assert first.compiles > 1
    assert (first.remote_hits, first.log) == (0, "")
    for process in [fleet.start(MODEL) for _ in range(8)]:
        other = finish(process)
        assert (other.compiles, other.remote_hits, other.log) == (0, first.compiles, "")


def test_over_http(fleet):
    assert_eight_start_with_no_compile(fleet)


def test_over_https(nginx, place, tmp_path):
    url = f"{nginx.secure_url}/{place}/"
    fleet = Fleet(tmp_path, url, SSL_CERT_FILE=nginx.certificate)
    assert fleet.run(signs=True).log == ""
    assert fleet.run().remote_hits == 1
    (warning,) = fleet.run(SSL_CERT_FILE="").warnings
    assert "certificate" in warning


def test_over_s3(s3, tmp_path):
    fleet = Fleet(tmp_path, "s3://kernels/team a+b/é", AWS_REGION="eu-west-1", **s3)
    assert_eight_start_with_no_compile(fleet)
    refused = fleet.run(AWS_SECRET_ACCESS_KEY=PASSWORD)
    (warning,) = refused.warnings
    assert "status 403" in warning
    assert PASSWORD not in refused.log


def test_s3_takes_credentials_only_from_the_variables(s3, tmp_path):
    (tmp_path / ".aws").mkdir()
    lines = [f"{name.lower()} = {value}" for name, value in s3.items()]
    (tmp_path / ".aws/credentials").write_text("\n".join(["[default]", *lines]))
    endpoint = {"AWS_ENDPOINT_URL_S3": s3["AWS_ENDPOINT_URL"]}
    (warning,) = (
        Fleet(tmp_path, "s3://kernels", HOME=tmp_path, **endpoint).run().warnings
    )
    assert "status 403" in warning


def test_a_hit_fills_the_disk_cache_which_is_asked_first(fleet, nginx, place):
    fleet.run(signs=True)
    cache = {"SHAPEJIT_CACHE_DIR": fleet.folder / "cache"}
    assert fleet.run(**cache).remote_hits == 1
    assert fleet.run(**cache, signs=True).disk_hits == 1
    assert nginx.requests(place) == ["GET", "PUT", "GET"]


def test_without_a_signing_key_it_only_reads(fleet, nginx, place):
    assert fleet.run().log == ""
    assert nginx.requests(place) == ["GET"]


def test_it_serves_with_compiling_off(fleet):
    miss = fleet.command("run", "fmod", "i32:[7]", "4", SHAPEJIT_COMPILE="never")
    assert "from the remote cache" in miss.stderr
    fleet.run(signs=True)
    assert fleet.run(SHAPEJIT_COMPILE="never").remote_hits == 1


def test_an_upload_outlasts_its_process(fleet, nginx, place):
    fleet.start(ONE_KERNEL + "; os._exit(0)", signs=True).communicate()
    wait_for(lambda: "PUT" in nginx.requests(place))
    assert fleet.run().remote_hits == 1


def test_a_forked_child_has_its_own_workers(fleet):
    script = f"""{ONE_KERNEL}
if (child := os.fork()) == 0:
    exec({THREE_CALLS!r})
    raise SystemExit
assert os.waitpid(child, 0)[1] == 0
"""
    assert fleet.run(script, signs=True).log == ""
    assert fleet.run(THREE_CALLS).remote_hits == 3


def test_precompile_uploads_even_what_is_on_its_disk(fleet, nginx):
    manifest = fleet.folder / "kernels.json"
    kernels = [{"op": "fmod", "inputs": ["i32[n]", 4]}]
    manifest.write_text(json.dumps({"version": 1, "kernels": kernels}))
    words = "precompile", manifest, "--target", "cpu"
    cache = {"SHAPEJIT_CACHE_DIR": fleet.folder / "cache"}
    full = {"SHAPEJIT_REMOTE_CACHE": f"{nginx.url}/full/precompiled"}
    failed = fleet.command(*words, signs=True, **cache, **full)
    assert failed.returncode == 1
    assert "status 507" in failed.stderr
    assert "nothing was uploaded" in fleet.command(*words, **cache).stderr
    assert fleet.command(*words, signs=True, **cache).stdout.startswith("0 compiled")
    assert fleet.run().remote_hits == 1


def test_any_of_the_trusted_keys_may_have_signed(fleet):
    fleet.run(signs=True)
    keys = f"{keygen(fleet.folder / 'next')},\r\n {fleet.public_key.upper()}\n"
    assert fleet.run(SHAPEJIT_REMOTE_TRUSTED_KEYS=keys).remote_hits == 1


def test_with_no_list_the_signing_key_is_trusted(fleet):
    fleet.run(signs=True)
    assert fleet.run(signs=True, SHAPEJIT_REMOTE_TRUSTED_KEYS="").remote_hits == 1


@pytest.mark.parametrize(
    "url",
    ["http://ann:{secret}@{host}/private/a", "http://{host}/token/a?sig={secret}"],
)
def test_a_url_may_have_a_secret_which_goes_nowhere_else(nginx, tmp_path, url):
    host = nginx.url.removeprefix("http://")
    fleet = Fleet(
        tmp_path, url.format(host=host, secret=PASSWORD), SHAPEJIT_LOG="debug"
    )
    script = f"""{ONE_KERNEL}
import glob, pathlib, sys
for status in map(pathlib.Path, glob.glob("/proc/[0-9]*/status")):
    try:
        if f"PPid:\\t{{os.getpid()}}\\n" in status.read_text():
            print(status.with_name("cmdline").read_text(), file=sys.stderr)
    except OSError:
        pass
"""
    log = fleet.run(script, signs=True).log
    assert "shapejit-remote" in log
    assert fleet.run().remote_hits == 1
    wrong = fleet.run(SHAPEJIT_REMOTE_CACHE=url.format(host=host, secret=PASSWORD * 2))
    assert "GET with status 40" in wrong.log
    assert PASSWORD not in log + wrong.log


def test_the_host_loads_neither_library(fleet):
    script = f"""{ONE_KERNEL}
maps = open("/proc/self/maps").read()
assert "libshapejit" in maps and "libcurl" not in maps and "libsodium" not in maps
"""
    assert fleet.run(script, signs=True).compiles == 1
