import csv
import re
import shutil
import subprocess

import pytest

import mnl_gym
from mnl_gym.experiments.report.canvas import _log_ticks, style
from mnl_gym.experiments.report.tables import number, tables
from tests.experiments.helpers import write_agent

HOSTILE = [
    "<script>document.title = 'run'</script><b>x",
    "=1+1",
    r"$\frac{$ 50% & a_b \input{x}",
    "_hidden\x1b[31m",
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    broken = write_agent(folder / "broken.py", build="raise RuntimeError('<i>boom</i>')")
    roster = dict.fromkeys(HOSTILE, "random") | {"Broken": broken, "Replayer": "lcb-mle"}
    roster |= {"UCB": "ucb-mnl[constants=theory]", "Best": "oracle", "Dear": "top-revenue"}
    sweep = {"capacity": [1, 3]}
    out = folder / "out"
    results = mnl_gym.compare("LinearMNL-v0[horizon=40]", roster, sweep=sweep, seeds=4, out=out)
    return results, out


def test_every_file_is_written(report):
    _, out = report
    figures = {
        "regret",
        "final",
        "sweep",
        "time",
        "measure-seconds_per_round",
        "measure-theta_error",
    }
    assert {path.stem for path in out.glob("*.png")} == figures
    assert {path.stem for path in out.glob("*.pdf")} == figures
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in out.glob("*.png"))
    assert all(path.read_bytes().startswith(b"%PDF") for path in out.glob("*.pdf"))


def test_the_csv_has_exact_figures_and_no_formula(report):
    results, out = report
    summary = list(csv.DictReader((out / "summary.csv").read_text().splitlines()))
    runs = list(csv.DictReader((out / "runs.csv").read_text().splitlines()))
    assert float(summary[0]["regret"]) == results.rows[0].regret
    assert float(summary[0]["regret_high"]) == results.rows[0].interval[1]
    assert [float(line["regret"]) for line in runs[:4]] == results.rows[0].runs
    assert summary[1]["label"] == runs[4]["label"] == "'=1+1"


def test_names_stay_text_in_latex(report):
    text = (report[1] / "summary.tex").read_text()
    assert r"\$\textbackslash{}frac\{\$ 50\% \& a\_b \textbackslash{}input\{x\}" in text
    assert "\x1b" not in text
    lines = [line for line in text.splitlines() if " & " in line]
    assert [len(re.findall(r"(?<!\\)&", line)) for line in lines] == [2] * 10


def test_latex_marks_each_winner_and_its_ties(report):
    results = report[0].select({"=1+1": "A", HOSTILE[0]: "B", "Best": "C", "Replayer": "D"})
    lines = [line.split(" & ") for line in mnl_gym.latex_table(results).splitlines()]
    cells = {line[0]: line[1] for line in lines if len(line) == 3}
    assert cells["A"] == cells["B"]
    assert cells["A"].startswith(rf"$\mathbf{{{number(results.rows[0].regret)}}}^{{+")
    assert (cells["C"], cells["D"]) == ("$0$", "--")
    for score in ("regret", "loss"):
        table = mnl_gym.latex_table(report[0], score=score)
        standings = [each for group in report[0].standings(score) for each in group]
        assert table.count("mathbf") == sum(each.rank == 1 for each in standings)
        assert table.count("underline") == sum(each.tied and each.rank > 1 for each in standings)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles(report, tmp_path):
    formulas = report[0].select({"UCB": r"UCB, $\beta_t = 2$ & λ", "Dear": "Θ 5%"})
    tables = mnl_gym.latex_table(report[0]) + mnl_gym.latex_table(formulas, math=True)
    text = rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "paper.tex").write_text(text, encoding="utf-8")
    line = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "paper.tex"]
    assert subprocess.run(line, cwd=tmp_path, capture_output=True).returncode == 0


def test_figures_have_short_titles_one_legend_and_the_tables_numbers(report):
    results = report[0].select({"Dear": "$5 or $6", "UCB": "_UCB", "Broken": "Broken"})
    figure = mnl_gym.draw_figures(results, size=(5, 3), scale="loglog")["regret"]
    assert figure.get_size_inches().tolist() == [5, 3]
    assert [panel.get_title("left") for panel in figure.axes] == [
        "LinearMNL, K = 1",
        "LinearMNL, K = 3",
    ]
    assert [text.get_text() for text in figure.legends[0].texts] == [r"\$5 or \$6", "_UCB"]
    panel, row = figure.axes[1], results.rows[4]
    assert (panel.get_xscale(), panel.get_yscale()) == ("log", "log")
    assert panel.lines[1].get_xydata()[-1] == pytest.approx([40, row.regret])
    corners = panel.collections[1].get_paths()[0].vertices
    assert sorted(set(corners[corners[:, 0] == 40, 1])) == pytest.approx(row.interval)


def test_regret_that_goes_negative_keeps_a_linear_axis():
    markets = ["LinearMNL-v0[theta_norm=0.3,stock=5]", "LinearMNL-v0[theta_norm=0.3]"]
    roster = ["oracle", "top-revenue", "random"]
    results = mnl_gym.compare(markets, roster, settings={"horizon": 60}, seeds=3)
    assert results.rows[0].curves("regret")[1].mean(axis=0).min() < 0
    stocked, plain = mnl_gym.draw_figures(results, measures=[])["regret"].axes
    assert (stocked.get_yscale(), plain.get_yscale()) == ("linear", "symlog")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": (3, 0)}, "size"),
        ({"size": 1000}, "size"),
        ({"scale": "cubic"}, "scale"),
        ({"score": "reward"}, "score"),
        ({"titles": ["One"]}, "give 2 titles"),
        ({"measures": ["joy"]}, "no curve of 'joy'"),
        ({"titles": [r"$\frac{$", ""], "math": True}, "frac"),
    ],
)
def test_a_bad_option_leaves_the_report_as_it_was(report, options, message):
    results, out = report
    before = (out / "report.html").read_bytes()
    with pytest.raises(ValueError, match=message):
        mnl_gym.write_report(results, out, **options)
    assert (out / "report.html").read_bytes() == before


def test_dropped_items_get_a_column_and_a_figure_only_if_there_are_any(report, tmp_path):
    always = write_agent(tmp_path / "mine.py", "[0, 1]")
    settings = {"horizon": 20, "groups": [0] * 5, "n_items": 5, "group_limit": 1}
    results = mnl_gym.compare("LinearMNL-v0", always, settings=settings, seeds=1)
    (table,) = tables(results)
    assert dict(zip(table.header, table.lines[0], strict=True))["Dropped"] == "50.0%"
    assert mnl_gym.draw_figures(results)["dropped"].axes[0].lines[0].get_ydata()[-1] == 20
    assert "Dropped" not in tables(report[0])[0].header


def test_no_two_agents_differ_by_colour_alone_or_look_alike():
    looks = [style(index) for index in range(24)]
    assert len({(look["color"], look["linestyle"]) for look in looks}) == 24
    assert len({(look["marker"], look["linestyle"]) for look in looks}) == 24


def test_numbers_keep_three_digits():
    assert number(1234.5, (1200.0, 1269.0)) == "1,234 [1,200, 1,269]"
    assert number(0.0062341, (0.006, 0.0064682)) == "0.00623 [0.00600, 0.00647]"
    assert number(0.0, (0.0, 0.0)) == "0"


def test_the_page_in_chromium(report):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    results, out = report
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((out / "report.html").as_uri())
        text = page.inner_text("body")
        assert page.locator("script, b, i").count() == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 6
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert len([url for url in requests if not url.startswith("data:")]) == 1
    assert not complaints
    first = results.rows[0]
    for expected in [
        *HOSTILE[:3],
        "<i>boom</i>",
        "UCB",
        "Best (knows the truth)",
        "Replayer: n/a",
        "Seeds: 0 to 3",
        "Student's t",
        f"numpy {results.versions['numpy']}",
        number(first.regret, first.interval),
    ]:
        assert expected in text


@pytest.mark.parametrize(("low", "high"), [(1.1, 90), (0.11, 4), (1.5, 16), (0.5, 1e9)])
def test_a_logarithmic_axis_has_enough_ticks_to_read(low, high):
    ticks = _log_ticks(low, high).tick_values(low, high)
    assert 3 <= sum(low <= tick <= high for tick in ticks) <= 8


@pytest.mark.parametrize("decoy", ["report.html", "sweep.json"])
def test_a_file_with_one_of_our_names_does_not_make_a_folder_ours(report, tmp_path, decoy):
    for name in (decoy, "final.pdf"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match="would overwrite"):
        mnl_gym.write_report(report[0], tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}", "{}"]


def test_a_new_report_removes_the_last_ones_figures_and_no_others(tmp_path):
    results = mnl_gym.compare("LinearMNL-v0[horizon=5]", "random", seeds=1)
    mnl_gym.write_report(results, tmp_path, measures=["loss"])
    theirs = {"measure-theory.pdf", "sweep.pdf", "sweep.png"}
    for name in theirs:
        (tmp_path / name).write_text("mine")
    mnl_gym.write_report(results, tmp_path, measures=[])
    assert {path.name for path in tmp_path.glob("[ms][ew]*")} == theirs
