import csv
import re
import shutil

import pytest

import mnl_gym
from mnl_gym.experiments.report.canvas import style
from mnl_gym.experiments.report.tables import number
from mnl_gym.experiments.storage.store import REPORT_FILES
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
    assert {path.name for path in out.iterdir()} == {*REPORT_FILES, "runs", "sweep.json", ".lock"}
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
    assert [len(re.findall(r"(?<!\\)&", line)) for line in lines] == [6] * 20


def test_no_two_agents_differ_by_colour_alone_or_look_alike():
    looks = [style(index) for index in range(24)]
    assert len({(look["color"], look["linestyle"]) for look in looks}) == 24
    assert len({(look["marker"], look["linestyle"]) for look in looks}) == 24


def test_numbers_keep_three_digits():
    assert number(1234.5, (1200.0, 1269.0)) == "1,234 ± 34"
    assert number(0.0062341, (0.006, 0.0064682)) == "0.00623 ± 0.00023"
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
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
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
