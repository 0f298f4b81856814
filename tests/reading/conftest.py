import pytest


@pytest.fixture
def saved(tmp_path):
    """A function that writes text to a file, and returns its path."""

    def save(content, name="table.txt"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save
