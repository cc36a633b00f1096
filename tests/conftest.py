from pathlib import Path

import pytest
from hypothesis import settings

import exactfilter as ef
from exactfilter.arithmetic import choice
from exactfilter.arithmetic.balls import Balls

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--words", action="store_true", help="run all work on arrays in machine words, however small")


@pytest.fixture(autouse=True, scope="session")
def words_for_everything(request):
    if request.config.getoption("--words"):
        choice.LEAST_SECONDS = choice.LOADING_SECONDS = choice.FURTHER_LOADING_SECONDS = -1


@pytest.fixture(scope="session", params=["Arb", "words"])
def kind(request):
    """A function from a precision to an arithmetic of balls."""
    return Balls if request.param == "Arb" else choice.in_words


@pytest.fixture(scope="session")
def horse_file():
    return Path(__file__).parent.parent / "examples" / "horse-asip.csv"


@pytest.fixture(scope="session")
def horse(horse_file):
    return ef.read_data(horse_file)


@pytest.fixture(scope="session")
def horse_model(horse):
    return ef.FlemingViot(1, ef.uniform(horse.labels), "1/5000")
