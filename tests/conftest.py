import os

import pytest
from hypothesis import settings

import analytic
from files import write_series

settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(params=["cnn", "linear"])
def method(request):
    return request.param


@pytest.fixture(scope="session")
def street():
    return analytic.street(times=[0.5 + 0.8 * k for k in range(8)], noise=0.002)


@pytest.fixture(scope="session")
def street_pvd(street, tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("street"), street)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, only a test that needs a GPU may be skipped."""
    report = yield
    if report.skipped and os.environ.get("CI") and "cuda" not in item.name:
        report.outcome = "failed"
    return report
