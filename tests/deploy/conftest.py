"""Fixtures shared by the tests of each way of deploying."""

import pytest

from servers.base import ROOT, public_folder
from servers.containers import Builder
from servers.disks import memory_disk


@pytest.fixture
def folder(stack):
    return stack.enter_context(public_folder())


@pytest.fixture(scope="session")
def builder():
    with public_folder() as folder, memory_disk(folder / "disk", "4g") as disk:
        yield Builder(disk)


@pytest.fixture(scope="session")
def image(builder):
    return builder.build("postsift", ROOT, "deploy/docker/Dockerfile")
