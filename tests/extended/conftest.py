import shutil

import pytest

from tests.course.conftest import course_folder
from tests.fixtures.chat_models import chat_model
from tests.fixtures.engines import tiny
from tests.fixtures.folders import copy
from tests.fixtures.variants import check_replay, variant
from tests.formats.mock_hub import hub


@pytest.fixture(scope="module")
def browser():
    """The Chromium on PATH."""
    from playwright.sync_api import sync_playwright  # the other tests here do not need it

    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if (program := next(filter(None, programs), None)) is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
