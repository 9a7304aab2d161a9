"""The report's page. It has no script and loads nothing, and every name in it is escaped."""

import io
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import NamedTuple, Self

from matplotlib.figure import Figure

from mnl_gym.experiments.ranking import Standing
from mnl_gym.experiments.report.figures import MAX_PANELS, file_stem
from mnl_gym.experiments.report.names import curve_name
from mnl_gym.experiments.report.tables import Scoreboard, method, name_of, tables
from mnl_gym.experiments.results import Results
from mnl_gym.logs.text import printable

_BANDS = "Means over seeds, with 95% intervals."
_CAPTIONS = {
    "regret": ("Regret curves", _BANDS),
    "final": ("Final regret", f"{_BANDS} The faint dots are single seeds."),
    "sweep": ("Regret against a setting", _BANDS),
    "time": (
        "Time per round",
        "The agent's wall time in act and update, compiling excluded: a faint dot for each "
        "scenario, and a marker at their median.",
    ),
    "seconds_per_round": (
        "Time against the round",
        "Median and quartiles over seeds. A point averages the last fifth of the rounds so far.",
    ),
}


class Picture(NamedTuple):
    """A figure, saved."""

    stem: str
    title: str
    caption: str
    inches: float  #: its width
    png: bytes
    pdf: bytes

    @classmethod
    def of(cls, name: str, figure: Figure) -> Self:
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=200)
        figure.set_layout_engine("none")  # the first save laid it out
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        title, caption = _CAPTIONS.get(name, (printable(curve_name(name)), _BANDS))
        if len(figure.axes) == MAX_PANELS:
            caption += f" A figure shows the first {MAX_PANELS} panels."
        width = figure.get_figwidth()
        return cls(file_stem(name), title, caption, width, png.getvalue(), pdf.getvalue())


def page(results: Results, pictures: list[Picture]) -> str:
    groups = results.standings()
    scenarios = "".join(_table(index, table) for index, table in enumerate(tables(results)))
    sections = [
        ("Ranks", _overview(groups) if len(groups) > 1 else ""),
        ("Results", scenarios),
        *((picture.title, _figure(picture)) for picture in pictures),
        ("Failures", "".join(_failures(results))),
    ]
    shown = [
        (escape(title.replace(" ", "-")), escape(title), body) for title, body in sections if body
    ]
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        size=", ".join(
            f"{count} {noun}{'s' * (count != 1)}"
            for count, noun in [
                (len(groups[0]), "agent"),
                (len(groups), "scenario"),
                (len(results.seeds), "seed"),
            ]
        ),
        method=escape(method(results)),
        links="".join(f'<a href="#{anchor}">{title}</a>' for anchor, title, _ in shown),
        sections="\n".join(
            f'<h2 id="{anchor}">{title}</h2>{body}' for anchor, title, body in shown
        ),
    )


def _overview(groups: list[list[Standing]]) -> str:
    """Every agent's rank in every scenario."""
    heads = "".join(
        f'<th><a href="#scenario-{index}">{escape(printable(group[0].row.scenario))}</a></th>'
        for index, group in enumerate(groups)
    )
    lines = "".join(
        f"<tr><th>{escape(name_of(own[0].row))}</th>{''.join(map(_rank, own))}</tr>"
        for own in zip(*groups, strict=True)
    )
    return (
        f'<div class="wide"><table class="ranks"><thead><tr><td></td>{heads}</tr></thead>'
        f"<tbody>{lines}</tbody></table></div>"
        '<p class="note">Dark: the best. Light, with *: too close to tell from the best.</p>'
    )


def _rank(standing: Standing) -> str:
    if standing.rank is None:
        status = standing.row.status
        return f'<td class="note">{"–" if status == "ok" else escape(status)}</td>'
    if standing.rank == 1:
        return '<td class="best">1</td>'
    return (
        f'<td class="tied">{standing.rank}*</td>' if standing.tied else f"<td>{standing.rank}</td>"
    )


def _table(index: int, table: Scoreboard) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return (
        f'<h3 id="scenario-{index}">{escape(table.title)}</h3>'
        f'<div class="wide"><table class="scores"><thead>{line("th", table.header)}</thead>'
        f"<tbody>{''.join(line('td', cells) for cells in table.lines)}</tbody></table></div>"
    ) + "".join(f'<p class="note">{escape(note)}</p>' for note in table.notes)


def _figure(picture: Picture) -> str:
    source = f"data:image/png;base64,{b64encode(picture.png).decode()}"
    return (
        f'<figure><figcaption class="note">{picture.caption}</figcaption>'
        f'<img alt="{escape(picture.title)}" src="{source}" width="{round(130 * picture.inches)}">'
        "</figure>"
    )


def _failures(results: Results) -> Iterable[str]:
    for row in results.failed:
        seeds = [seed for seed, run in sorted(row.outcomes.items()) if run.status == "failed"]
        where = printable(f"{row.label} in {row.scenario}, seeds {', '.join(map(str, seeds))}")
        yield f"<h3>{escape(where)}</h3><pre>{escape(row.reason)}</pre>"
