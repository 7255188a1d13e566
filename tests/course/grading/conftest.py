import pytest

from minillm.course.grading import matching


@pytest.fixture
def catalogue(monkeypatch):
    """An empty catalogue, for a test to fill."""
    listed = []
    monkeypatch.setattr(matching, "catalogue", lambda chapter: listed)
    return listed
