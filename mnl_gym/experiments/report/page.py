"""The report's page. It has no script and loads nothing, and every name in it is escaped."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

from mnl_gym.experiments.notation import printable
from mnl_gym.experiments.report.figures import Picture
from mnl_gym.experiments.report.tables import Scoreboard, method, name_of, tables
from mnl_gym.experiments.results import Results, Standing


def page(results: Results, pictures: list[Picture]) -> str:
    groups = results.standings()
    scenarios = "".join(_table(index, table) for index, table in enumerate(tables(results)))
    sections = [
        ("Ranks", _overview(groups) if len(groups) > 1 else ""),
        ("Results", scenarios),
        *((picture.title, _figure(picture)) for picture in pictures),
        ("Failures", "".join(_failures(results))),
    ]
    shown = [(title.replace(" ", "-"), title, body) for title, body in sections if body]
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
        f'<img alt="{picture.title}" src="{source}" width="{round(100 * picture.inches)}"></figure>'
    )


def _failures(results: Results) -> Iterable[str]:
    for row in results.failed:
        seeds = [seed for seed, run in sorted(row.outcomes.items()) if run.status == "failed"]
        where = printable(f"{row.label} in {row.scenario}, seeds {', '.join(map(str, seeds))}")
        yield f"<h3>{escape(where)}</h3><pre>{escape(row.reason)}</pre>"
