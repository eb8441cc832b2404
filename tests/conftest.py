import os
import socket
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sql
from hypothesis import settings

import aaver
from aaver.cli import main
from aaver.datasets.drawn import write_drawn
from tiny import SMALL_MODEL, TINY_PAPER

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """32 training and 16 test vehicles, each in 8 images."""
    return write_drawn(tmp_path_factory.mktemp("drawn"), vehicles=48, cameras=8, views=1)


@pytest.fixture(scope="session")
def few(tmp_path_factory):
    """4 training and 2 test vehicles that are not in `drawn`, each in 6 images."""
    return write_drawn(tmp_path_factory.mktemp("few"), vehicles=6, cameras=3, views=2, seed=1)


@pytest.fixture(scope="session")
def crops(few):
    return sorted((few / "image_test").iterdir())


@pytest.fixture(scope="session")
def paper_run(drawn, tmp_path_factory):
    """The paper's architecture, tiny, trained from random weights on `drawn`."""
    run = tmp_path_factory.mktemp("paper-run")
    aaver.train(drawn, run, "paper-small", settings=TINY_PAPER)
    return run


@pytest.fixture(scope="session")
def model(paper_run):
    return aaver.Embedder(paper_run)


@pytest.fixture(scope="session")
def bundled():
    return aaver.Embedder()


@pytest.fixture(scope="session")
def small():
    return aaver.Embedder(SMALL_MODEL)


@pytest.fixture
def postgres():
    """The URL of a new, empty database."""
    if not (server := os.environ.get("AAVER_TEST_POSTGRES")):
        pytest.skip("AAVER_TEST_POSTGRES does not name a PostgreSQL server with pgvector")
    url, name = sql.make_url(server), f"test_{uuid.uuid4().hex}"
    engine = sql.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new gallery goes, in each kind of store."""
    is_file = request.param == "sqlite"
    return str(tmp_path / "street.db") if is_file else request.getfixturevalue("postgres")


@pytest.fixture
def gallery(location, small):
    with aaver.Gallery(location, small, zone="Europe/Paris") as opened:
        yield opened


@pytest.fixture
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def real_data():
    folder = os.environ.get("AAVER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AAVER_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run the command; return its exit status, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
