import pytest
from fleet import Fleet
from servers import Nginx, seaweedfs, wait_for


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    server = Nginx(tmp_path_factory.mktemp("nginx"))
    with server.serving():
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as variables:
        # It makes a bucket at the first PUT.
        probe = Fleet(tmp_path_factory.mktemp("probe"), "s3://kernels", **variables)
        wait_for(lambda: probe.run(signs=True).remote_hits == 1)
        yield variables


@pytest.fixture
def place(tmp_path):
    """A folder's name on a server, which no other test uses."""
    return tmp_path.name


@pytest.fixture
def fleet(nginx, place, tmp_path):
    return Fleet(tmp_path, f"{nginx.url}/{place}")
