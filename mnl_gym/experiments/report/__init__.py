"""A sweep's report: one self-contained page, with its figures and tables as files beside it."""

from pathlib import Path

from mnl_gym.experiments.results import Results
from mnl_gym.experiments.storage.store import write_atomically


def write_report(results: Results, folder: str | Path) -> Path:
    """Write the report into `folder`, and return the page's path."""
    # matplotlib loads only here, so that the tables can be used without it.
    from mnl_gym.experiments.report.figures import draw_figures
    from mnl_gym.experiments.report.page import page
    from mnl_gym.experiments.report.tables import latex, runs_csv, summary_csv

    pictures = draw_figures(results)
    files = {
        "summary.csv": summary_csv(results).encode(),
        "runs.csv": runs_csv(results).encode(),
        "summary.tex": latex(results).encode(),
        **{f"{picture.name}.png": picture.png for picture in pictures},
        **{f"{picture.name}.pdf": picture.pdf for picture in pictures},
        "report.html": page(results, pictures).encode(),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        write_atomically(Path(folder, name), contents)
    return Path(folder, "report.html")
