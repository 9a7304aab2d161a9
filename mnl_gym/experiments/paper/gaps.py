"""Tables 4 to 7: offline agents in the four settings of Appendix F.2."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mnl_gym.agent import Abilities
from mnl_gym.experiments.compare import Progress, compare
from mnl_gym.experiments.entrants import read_entrants
from mnl_gym.experiments.paper.reproduction import Cell, Line, Reproduction
from mnl_gym.experiments.paper.whole_log import FromWholeLog, whole_log
from mnl_gym.experiments.row import Row, raise_any_failure

PAPER_AGENTS = ("lcb-mle", "lcb-mle-v2", "pasta")

#: With its theory radius, lcb-mle-v2 takes ten times as long as all the others together.
SLOW, SLOW_SEEDS = ("lcb-mle-v2", "theory"), 20


class Experiment(NamedTuple):
    title: str
    task: str
    keyword: str  #: the one that the rows vary
    varied: str  #: the paper's name for it
    paper: dict[float, tuple[float, float, float]]  #: each row's figures for `PAPER_AGENTS`
    mixture: bool = False  #: whether those are revenues and not gaps


EXPERIMENTS = {
    "table4": Experiment(
        "Table 4: the gap under full coverage",
        "full-coverage-v1",
        "horizon",
        "n",
        {
            100: (0.0073, 0.0087, 0.0077),
            300: (0.0056, 0.0088, 0.0048),
            500: (0.0051, 0.0082, 0.0041),
            1000: (0.0051, 0.0069, 0.0046),
        },
    ),
    "table5": Experiment(
        "Table 5: the gap under partial coverage",
        "partial-coverage-v1",
        "n_optimal",
        "n_star",
        {
            2: (0.0050, 0.0057, 0.0047),
            4: (0.0004, 0.0004, 0.0021),
            6: (0.0007, 0.0000, 0.0022),
            8: (0.0003, 0.0000, 0.0019),
        },
    ),
    "table6": Experiment(
        "Table 6: the expected revenue with two unrelated classes",
        "two-classes-v1",
        "share",
        "mu",
        {
            0.05: (0.9312, 0.9280, 0.9316),
            0.2: (0.9279, 0.9248, 0.9277),
            0.5: (0.9246, 0.9234, 0.9246),
            0.7: (0.9263, 0.9267, 0.9262),
            0.9: (0.9312, 0.9312, 0.9309),
        },
        mixture=True,
    ),
    "table7": Experiment(
        "Table 7: the expected revenue with two close classes",
        "close-classes-v1",
        "distance",
        "delta",
        {
            0.1: (0.9332, 0.9338, 0.9326),
            0.2: (0.9328, 0.9330, 0.9322),
            0.5: (0.9313, 0.9316, 0.9308),
            0.7: (0.9311, 0.9314, 0.9307),
        },
        mixture=True,
    ),
}


class Player(NamedTuple):
    """One agent with one set of constants."""

    label: str
    column: str  #: "tuned" or "theory"
    agent: Any  #: as `compare` takes it
    offline: bool  #: whether it is handed the whole log, and does not play the replay


def read_players(agents: Sequence[str]) -> list[Player]:
    """A published agent plays with both sets of constants, and any other as it is."""
    players = []
    for label in dict.fromkeys(agents):
        (found,) = read_entrants(label)
        factory, options = found.entrant.factory, dict(found.entrant.options)
        columns = {"theory" if found.constants == "theory" else "tuned": options}
        if found.constants == "tuned" and "constants" not in options:
            columns["theory"] = options | {"constants": "theory"}
        offline = Abilities.of(factory).offline
        for column, own in columns.items():
            agent = (
                (FromWholeLog, {"factory": factory, "options": own}) if offline else (label, own)
            )
            players.append(Player(label, column, agent, offline))
    return players


def offline_table(
    name: str, players: list[Player], seeds: int, progress: Progress, **how: Any
) -> Reproduction:
    """One of `EXPERIMENTS`. `how` goes to `compare`."""
    experiment = EXPERIMENTS[name]
    others = [player for player in players if player.label not in PAPER_AGENTS]
    if seeds > 1:  # one seed first, so that an agent that cannot play is refused at once
        _play(experiment, others, 1, lambda *_: None, how)
    played = _play(experiment, players, seeds, progress, how)
    rows = []
    for place, (setting, printed) in enumerate(experiment.paper.items()):
        figures: dict[str, dict[str, Cell]] = {player.label: {} for player in players}
        for agent, value in zip(PAPER_AGENTS, printed, strict=True):
            if agent in figures:
                figures[agent]["paper"] = Cell(value)
        for label, column, *_ in players:
            row = played[label, column][place]
            gaps, best = row.values("gap"), row.values("benchmark") / row.values("rounds")
            figures[label][column] = Cell.mean(best - gaps if experiment.mixture else gaps)
            if experiment.mixture:
                figures[label][f"{column} gap"] = Cell.mean(gaps)
        rows.append(Line(setting, figures))
    notes = [f"Mean ± standard error over {seeds:,} instances; the paper has 10."]
    if seeds > SLOW_SEEDS and SLOW in played:
        notes.append(f"{SLOW[0]} is slow with theory constants, and runs the first {SLOW_SEEDS}.")
    if experiment.mixture:
        notes.append("A gap is to the exact optimum of the mixture.")
    return Reproduction(name, experiment.title, experiment.varied, 4, rows, notes)


def _play(
    experiment: Experiment,
    players: list[Player],
    seeds: int,
    progress: Progress,
    how: dict[str, Any],
) -> dict[tuple[str, str], list[Row]]:
    """Each player's rows, from one sweep for each kind of agent and number of seeds."""
    sweeps: dict[tuple[bool, int], list[Player]] = {}
    for player in players:
        count = min(seeds, SLOW_SEEDS) if player[:2] == SLOW else seeds
        sweeps.setdefault((player.offline, count), []).append(player)
    total = len(experiment.paper) * sum(count * len(group) for (_, count), group in sweeps.items())
    played, before = {}, 0

    def advance(done: int, _: int) -> None:
        progress(before + done, total)

    for (offline, count), group in sweeps.items():
        rows = compare(
            (whole_log, {"task": experiment.task}) if offline else experiment.task,
            [player.agent for player in group],
            seeds=count,
            sweep={experiment.keyword: list(experiment.paper)},
            progress=advance,
            **how,
        ).rows
        before += count * len(rows)
        for place, player in enumerate(group):
            played[player[:2]] = own = rows[place :: len(group)]
            for row in own:
                if row.status == "n/a":
                    raise ValueError(f"cannot use agent {player.label!r}: {row.reason}")
            raise_any_failure(own)
    return played
