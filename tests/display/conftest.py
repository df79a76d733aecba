import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from tests.display.rig import set_environment, virtual_screen


@pytest.fixture(scope="session")
def display():
    """The DISPLAY of a virtual screen of 800 x 600 pixels."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Xvfb or xdotool is not installed")
    with virtual_screen() as name:
        yield name


@pytest.fixture(scope="session")
def at_screen(display, tmp_path_factory):
    """Call a function in a process that has the screen, as pyglet never lets go of one."""
    environment = {"DISPLAY": display, "HOME": str(tmp_path_factory.mktemp("home"))}
    pools = []

    def call(function, *arguments):
        if not pools:
            pools.append(ProcessPoolExecutor(1, get_context("spawn")))
            pools[0].submit(set_environment, environment).result()
        try:
            return pools[0].submit(function, *arguments).result(timeout=180)
        except TimeoutError:
            for process in pools.pop()._processes.values():
                process.kill()
            raise

    yield call
    for pool in pools:
        pool.shutdown()
