import contextlib
import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import filterlib
from postsift.state import parse_url
from servers.postgresql import postgresql

SHARED = Path(os.environ.get("SHARED", Path(__file__).parents[2] / "shared"))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# These take a minute or more. If one started last, the other processes would have nothing to do.
SLOW_FILES = ("test_docker", "test_packaging", "test_chaos", "test_browser", "test_state_faults")
SLOW_FIXTURES = ("image", "dev")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests run in one process. So do all that share a slow fixture."""
    for item in items:
        file = f"{item.path.parent.name}-{item.path.stem}"
        group = next((name for name in SLOW_FIXTURES if name in item.fixturenames), file)
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: item.path.stem not in SLOW_FILES)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def database_server():
    with postgresql() as server:
        yield server


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def state_setting(request, tmp_path):
    """What `--state` is given: an empty folder, and then the URL of an empty database."""
    if request.param == "SQLite":
        return str(tmp_path / "state")
    return request.getfixturevalue("database_server").new_database()


@pytest.fixture
def any_state(state_setting):
    return parse_url(state_setting) or Path(state_setting)


@pytest.fixture(scope="session")
def shipped():
    return filterlib.load()


@pytest.fixture(scope="session")
def reference():
    """Find a file among the reference mail, which may not be redistributed with the project."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"the reference mail is absent: no {SHARED / name}")
        return SHARED / name

    return find


@pytest.fixture(scope="session")
def unpack(reference, tmp_path_factory):
    def extract(name, folder=None):
        folder = folder or tmp_path_factory.mktemp("reference")
        with tarfile.open(reference(name)) as archive:
            for member in archive:
                if member.isfile():
                    (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / member.name).write_bytes(archive.extractfile(member).read())
        return folder

    return extract


@pytest.fixture(scope="session")
def dev(unpack):
    return unpack("corpus/dev-recent.tar.xz", unpack("corpus/dev.tar.xz")) / "dev"
