"""A sweep's report: one self-contained page, with its figures and tables as files beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mnl_gym.experiments.results import Results
from mnl_gym.experiments.storage.store import Store, write_atomically


def write_report(
    results: Results,
    folder: str | Path,
    *,
    score: str | None = None,
    titles: Sequence[str] | None = None,
    math: bool = False,
    **look: Any,
) -> Path:
    """Write the page, the figures and the tables, and return the page's path.

    Args:
        results: from `compare` or `Results.load`. `results.select` chooses agents and tasks.
        folder: where to write. An earlier report in it is replaced.
        score: the measure in the LaTeX table, as for `latex_table`.
        titles: one for each scenario, in order.
        math: whether `$...$` in labels and titles is mathematics.
        **look: `measures`, `size` and `scale`, as for `draw_figures`.
    """
    # matplotlib loads only here, so that the tables can be used without it.
    from mnl_gym.experiments.report.figures import draw_figures
    from mnl_gym.experiments.report.latex import latex_table
    from mnl_gym.experiments.report.page import Picture, page
    from mnl_gym.experiments.report.tables import runs_csv, summary_csv

    folder = Path(folder)
    earlier = Store(folder).report_files()
    table = latex_table(results, score=score, titles=titles, math=math)
    figures = draw_figures(results, titles=titles, math=math, **look)
    pictures = [Picture.of(name, figure) for name, figure in figures.items()]
    files = {
        "report.html": page(results, pictures).encode(),
        "summary.csv": summary_csv(results).encode(),
        "runs.csv": runs_csv(results).encode(),
        "summary.tex": table.encode(),
        **{f"{picture.stem}.png": picture.png for picture in pictures},
        **{f"{picture.stem}.pdf": picture.pdf for picture in pictures},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        write_atomically(folder / name, contents)
    for path in earlier:
        if path.name not in files:
            path.unlink()
    return folder / "report.html"
