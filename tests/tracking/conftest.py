import pytest

from tests.tracking.servers import TrackingServer, postgresql


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A test that kills it starts it again."""
    with postgresql() as database:
        server = TrackingServer(database, tmp_path_factory.mktemp("server"))
        try:
            server.wait()
            yield server
        finally:
            server.kill()
