"""What is drawn is what was computed."""

import io

import pytest

import exactfilter as ef
from exactfilter.cli import main
from exactfilter.display import plots

matplotlib = pytest.importorskip("matplotlib")

MODEL = ef.FlemingViot(1)
DATA = {0: ["a", "a", "b"], 1: ["a", "c"]}


@pytest.fixture
def ax():
    return plots.axes(window=False)


def test_a_run_shows_means_bands_and_observations_in_order_of_time(ax):
    MODEL.smooth(DATA, [1, 0, "1/2"], 10).plot(["a"], ax=ax)
    laws = MODEL.smooth(DATA, [0, "1/2", 1], 10)
    means, observed, _ = ax.lines
    assert list(means.get_xdata()) == [0, 0.5, 1]
    assert list(means.get_ydata()) == pytest.approx([float(law.mean("a")) for law in laws])
    assert list(observed.get_ydata()) == pytest.approx([2 / 3, 1 / 2])
    edges = sorted(set(ax.collections[0].get_paths()[0].vertices[:, 1]))
    assert edges == pytest.approx(sorted(float(end) for law in laws for end in law.interval("a")))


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
