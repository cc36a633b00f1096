"""What is drawn is what was computed."""

import io

import numpy as np
import pytest

import exactfilter as ef
from exactfilter.cli import main
from exactfilter.display import plots

matplotlib = pytest.importorskip("matplotlib")

MODEL = ef.FlemingViot(1)
DATA = {0: ["a", "a", "b"], 1: ["a", "c"]}


@pytest.fixture
def ax(monkeypatch):
    monkeypatch.setattr("exactfilter.laws.run._TRIAL_SECONDS", 60)  # so that a slow machine draws the same
    return plots.axes(window=False)


def drawn(ax):
    """The first type's times and means, and for each time the edges of its band."""
    corners = ax.collections[0].get_paths()[0].vertices
    return *ax.lines[0].get_data(), lambda time: sorted(set(corners[corners[:, 0] == time, 1]))


def test_the_band_between_the_horse_samples_is_the_real_one(ax, horse, horse_model):
    horse_model.smooth(horse, digits=6).plot("derived", ax=ax)
    times, means, band = drawn(ax)
    lower, upper = zip(*map(band, times), strict=True)
    at_8000 = [np.interp(-8000, times, values) for values in (means, lower, upper)]
    assert at_8000 == pytest.approx([0.372733, 0.00201715, 0.960263], abs=1e-3)


@pytest.mark.parametrize("model", [MODEL, ef.DawsonWatanabe(1, 1), ef.Refresh(ef.Dirichlet(1))], ids=repr)
def test_a_filter_is_predicted_between_samples_and_jumps_at_them(ax, model):
    run = model.filter(DATA, 10)
    run.plot("a", ax=ax)
    times, means, band = drawn(ax)
    assert list(times[-2:]) == [1, 1]
    for index, law in [(30, run[0].predict(times[30])), (-2, run[0].predict(1)), (-1, run[1])]:
        assert means[index] == pytest.approx(float(law.mean("a")), 1e-4)
        assert all(pytest.approx(float(end), 1e-4) in band(times[index]) for end in law.interval("a"))


@pytest.mark.parametrize("model", [MODEL, ef.DawsonWatanabe(1, 1)], ids=repr)
def test_chosen_times_in_any_order_are_joined_through_the_samples_between_them(ax, model):
    model.smooth(DATA, [2, "-1/2"], 10).plot("a", ax=ax)
    times, means, band = drawn(ax)
    assert list(times) == sorted(times)
    for time in (-0.5, 0, times[30], 1, 2):
        law = model.smooth(DATA, time, 10)
        assert means[list(times).index(time)] == pytest.approx(float(law.mean("a")), 1e-4)
        assert band(time) == pytest.approx([float(end) for end in law.interval("a")], 1e-4)


@pytest.mark.parametrize("length", [1, 30])
def test_nothing_joins_the_times_of_a_long_series(ax, length):
    run = MODEL.filter({time: ["a", "a", "b"] for time in range(length)}, 5)
    run.plot("a", ax=ax)
    (means, observed, _), (bars,) = ax.lines, ax.collections
    assert means.get_linestyle() == "None"
    assert list(observed.get_ydata()) == pytest.approx([2 / 3] * length)
    assert [tuple(bar[:, 1]) for bar in bars.get_segments()] == [tuple(map(float, law.interval("a"))) for law in run]


def test_nothing_joins_the_times_of_a_costly_series(ax, monkeypatch):
    monkeypatch.setattr("exactfilter.laws.run._TRIAL_SECONDS", 1e-9)
    assert MODEL.smooth(DATA, digits=5).plot("a", ax=ax).lines[0].get_linestyle() == "None"


def test_a_plot_says_that_it_leaves_types_out(ax):
    assert "8 of 10 types" in MODEL.filter({0: list("abcdefghij")}, 5).plot(ax=ax).get_title()


def test_a_law_shows_its_heaviest_weights(ax):
    law = MODEL.filter(DATA)[-1]
    assert [bar.get_height() for bar in law.plot(3, ax).patches] == pytest.approx([float(w) for _, w in law.top(3)])


def test_a_model_shows_its_correlation(ax):
    (line,) = MODEL.plot(2, ax).lines
    assert list(line.get_xydata()[-1]) == pytest.approx([2, float(MODEL.correlation(2))])


def test_a_fit_shows_its_profile(ax):
    fit = ef.FlemingViot("theta").fit(DATA)
    assert max(fit.plot(ax=ax).lines[0].get_ydata()) == pytest.approx(float(fit.log_likelihood))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("part", [lambda run: run, lambda run: run[0]], ids=["run", "law"])
def test_labels_stay_text_and_leave_room_for_the_picture(ax, part):
    labels, picture = ["=1+1", "a_b%", "$x$", "[red]", "_a", r"$\no$", "long" * 100], io.StringIO()
    part(MODEL.filter({0: labels}, 5)).plot(ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture, format="svg")
    assert all(label in picture.getvalue() for label in labels[:-1])


@pytest.mark.parametrize(
    ("command", "suffix", "start"),
    [
        ("filter FILE --theta 1", "png", b"\x89PNG"),
        ("fit FILE --theta theta --profile theta", "pdf", b"%PDF"),
        ("correlation --theta 1", "svg", b"<?xml"),
    ],
)
def test_commands_save_pictures(tmp_path, command, suffix, start):
    data, picture = tmp_path / "samples.csv", tmp_path / f"picture.{suffix}"
    data.write_text("time,a,b\n0,2,1\n1,1,0\n")
    assert main([*(str(data) if word == "FILE" else word for word in command.split()), "--plot", str(picture)]) == 0
    assert picture.read_bytes().startswith(start)


def test_symbols_cannot_be_drawn(ax):
    with pytest.raises(ef.ExactFilterError, match="needs numbers"):
        ef.FlemingViot("theta").filter(DATA).plot(ax=ax)
    with pytest.raises(ef.ExactFilterError, match="number"):
        MODEL.plot("s", ax)


def test_without_an_explicit_marginal_the_bands_are_standard_deviations():
    run = ef.Refresh(ef.GeneralizedGamma(1, "1/3")).filter({0: ["ab", "ab"], 1: ["c"]}, digits=6)
    axes = run.plot("ab", ax=plots.axes(window=False))
    assert "two standard deviations" in axes.get_title()
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["ab", "observed"]
