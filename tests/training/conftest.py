import pytest


@pytest.fixture
def no_export(monkeypatch):
    """The export takes longer than these runs, and other tests cover it."""
    monkeypatch.setattr("aaver.training.finishing.export_model", lambda *given: given[-1].touch())
