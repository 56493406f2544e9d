"""Keys and URLs, as people make and mistake them."""

import re
import stat

import pytest
from servers import PASSWORD


def test_keygen_writes_a_key_for_its_owner_alone(fleet):
    assert stat.S_IMODE(fleet.key.stat().st_mode) == 0o600
    assert re.fullmatch("[0-9a-f]{64}", fleet.public_key)
    assert fleet.public_key not in fleet.key.read_text()


def test_keygen_never_replaces_a_file(fleet):
    before = fleet.key.read_text()
    done = fleet.command("cache", "keygen", fleet.key)
    assert (done.returncode, done.stdout) == (1, "")
    assert "File exists" in done.stderr
    assert fleet.key.read_text() == before


@pytest.mark.parametrize("form", ["\ufeff{}\r\n", "{}", " {} \n\n"])
def test_a_key_may_have_passed_through_an_editor(fleet, form):
    fleet.key.write_text(form.format(fleet.key.read_text().strip()), "utf-8")
    assert fleet.run(signs=True).log == ""
    assert fleet.run().remote_hits == 1


def test_a_public_key_in_place_of_the_private_one(fleet):
    fleet.key.write_text(fleet.public_key)
    outcome = fleet.run(signs=True)
    assert len(outcome.warnings) == 1
    assert "is not one that `shapejit cache keygen` wrote" in outcome.log


URL, TRUSTED = "SHAPEJIT_REMOTE_CACHE", "SHAPEJIT_REMOTE_TRUSTED_KEYS"
# So that a check which fails to refuse still reaches no other host.
S3 = {URL: "s3://kernels", "AWS_ENDPOINT_URL": "http://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({TRUSTED: ""}, "Run `shapejit cache keygen FILE`"),
        ({TRUSTED: PASSWORD}, "public keys as `shapejit cache keygen` prints them"),
        ({TRUSTED: "shapejit-private-key:" + 64 * "a"}, "public keys as"),
        ({"SHAPEJIT_REMOTE_SIGNING_KEY": PASSWORD}, "No such file"),
        ({URL: f"file:///{PASSWORD}"}, "must start with http://, https:// or s3://"),
        ({URL: "http://?a"}, "and a host"),
        (S3 | {URL: "s3://"}, "a bucket's name"),
        (S3 | {URL: f"s3://ann:{PASSWORD}@kernels"}, "a bucket's name"),
        (S3 | {"AWS_REGION": "a.example/"}, "AWS_REGION must be a name"),
        (S3 | {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "must start with http://"),
        (S3 | {"AWS_SECRET_ACCESS_KEY": PASSWORD}, "must be set together"),
        (S3 | {"AWS_SESSION_TOKEN": f"{PASSWORD}\nHost: a"}, "one line"),
    ],
)
def test_a_wrong_setting_is_an_error_that_quotes_nothing(fleet, variables, advice):
    done = fleet.command("run", "fmod", "i32:[7]", "4", **variables)
    assert done.returncode != 0
    assert advice in done.stderr
    assert PASSWORD not in done.stderr
