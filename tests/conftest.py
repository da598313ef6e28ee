import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.register_profile("few", settings.get_profile("quick"), max_examples=10)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and the commands that we test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The files that take over a few seconds, mostly because they play whole games or start many processes
SLOW = {
    *("cpu", "oracle", "self_modifying", "effects", "hang", "whole_run", "inspector", "debugger", "dap", "pc"),
    *("game", "recordings", "grader", "grader_state", "submissions", "questions", "class_command", "feedback"),
    *("publish", "routines", "running_labs", "near_misses", "terms", "signals", "displays", "serial"),
    *("lsp", "stuck_loops", "runaways"),
}


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def write(tmp_path):
    """Write a file in the test's own folder, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow files, and run each other test once")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path.stem.removeprefix("test_") in SLOW:
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        first_of_each = {}
        for item in items:
            first_of_each.setdefault((item.path, item.originalname), item)
        items[:] = first_of_each.values()


def pytest_configure(config):
    if config.getoption("quick"):
        settings.load_profile("few")
    config.addinivalue_line("markers", "posix: needs signals, links, fork, sh or make, and so is skipped on Windows")


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("needs POSIX")
