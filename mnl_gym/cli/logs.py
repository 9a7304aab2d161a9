"""`mnl-gym fit`, `recommend` and `evaluate`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from mnl_gym.cli.experiments import AsJson
from mnl_gym.cli.log_options import read_json, reads_log, text

app = typer.Typer()

Level = Annotated[float, typer.Option(help="The intervals' confidence level.")]
Margin = Annotated[str | None, text("The catalogue's revenues, if not under --revenue's name.")]
Rate = Annotated[
    float | None, text("For purchases only: the share who left, such as 0.7.", "SHARE")
]
Effects = Annotated[
    bool, typer.Option(help="Allow for appeal that the features miss; without it, Algorithm 1.")
]
_ITEMS = "Repeat it, or write a,b; an item named by several columns is written x/y/z."


@app.command()
@reads_log
def fit(
    log: Any,
    catalog: Path | None,
    ridge: Annotated[float, typer.Option(help="A unit-free penalty; 0.01 is weak.")] = 0.0,
    check: Annotated[bool, typer.Option("--check", help="Show each check of the model.")] = False,
    plot: Annotated[Path | None, text("Draw the checks, as .png, .svg or .pdf.", "FILE")] = None,
    split: Annotated[
        float | None, text("Hold out this share of customers, and score the fit on it.", "SHARE")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides which customers are held out.")] = 0,
    score: Annotated[Path | None, text("Score the fit on another table or log.", "FILE")] = None,
    predict: Annotated[
        Path | None, text("Print only a probability for each row of this table.", "FILE")
    ] = None,
    no_purchase_rate: Rate = None,
    as_json: AsJson = False,
) -> None:
    """Fit a multinomial logit to a log, check it, and score or predict with it."""
    import mnl_gym

    _check_figure(plot)
    if split is not None and score is not None:
        raise ValueError("give either --split or --score")
    if no_purchase_rate is not None and predict is None:
        raise ValueError("--no-purchase-rate changes only what --predict prints")
    with _working():
        train, test = (log, _opened(score)) if split is None else log.split(split, seed)
        model = mnl_gym.fit(train, ridge=ridge)
        data, blocks = model.to_dict(), [model.summary()]
        if check:
            blocks.append(model.check().summary())
        if plot is not None:
            model.check().plot(plot)
        if test is not None:
            data["score"] = model.score(test)
            blocks.append(f"Held-out log-likelihood {data['score']:.4f}")
        if predict is not None:
            rows = _opened(predict)
            items = catalog if isinstance(rows, Path) else None
            chances = model.predict(rows, catalog=items, no_purchase_rate=no_purchase_rate).tolist()
            data["predictions"] = chances
            blocks = ["\n".join(["probability", *(f"{each:.10g}" for each in chances)])]
    print(json.dumps(data, allow_nan=False) if as_json else "\n\n".join(blocks))


@app.command()
@reads_log
def recommend(
    log: Any,
    catalog: Path | None,
    capacity: Annotated[int, typer.Option(help="The most items to offer.")],
    catalog_revenue: Margin = None,
    must_include: Annotated[list[str] | None, text(f"Always offered. {_ITEMS}", "ITEMS")] = None,
    exclude: Annotated[list[str] | None, text("Never offered.", "ITEMS")] = None,
    min_items: Annotated[int, typer.Option(help="The fewest items to offer.")] = 0,
    at_most: Annotated[
        list[str] | None, text("As brand=2 for every brand, or brand:Acme=1. Repeat it.", "RULE")
    ] = None,
    at_least: Annotated[list[str] | None, text("As aisle=1, or aisle:tea=2.", "RULE")] = None,
    budget: Annotated[list[str] | None, text("A cap on a sum, as width=120.", "RULE")] = None,
    baseline: Annotated[
        list[str] | None, text("Today's shelf. [default: the log's commonest]", "ITEMS")
    ] = None,
    no_purchase_rate: Rate = None,
    item_effects: Effects = True,
    agent: Annotated[str | None, text("Another offline agent to choose with.", "NAME")] = None,
    level: Level = 0.95,
    plot: Annotated[Path | None, text("Draw the result, as .png, .svg or .pdf.", "FILE")] = None,
    as_json: AsJson = False,
) -> None:
    """Recommend an assortment from a log, and say how sure that is."""
    import mnl_gym

    _check_figure(plot)
    with _working():
        best = mnl_gym.recommend(
            log,
            capacity,
            catalog=catalog,
            catalog_revenue=catalog_revenue,
            must_include=must_include or (),
            exclude=exclude or (),
            min_items=min_items,
            at_most=_rule("--at-most", at_most, int),
            at_least=_rule("--at-least", at_least, int),
            budget=_rule("--budget", budget, float),
            baseline=baseline or None,
            no_purchase_rate=no_purchase_rate,
            item_effects=item_effects,
            agent=agent,
            level=level,
        )
        if plot is not None:
            best.plot(plot)
    _show(best, as_json)


@app.command()
@reads_log
def evaluate(
    log: Any,
    catalog: Path | None,
    assortment: Annotated[list[str] | None, text(f"What to offer. {_ITEMS}", "ITEMS")] = None,
    policy: Annotated[
        Path | None, text('Instead, JSON such as {"a,b": 0.7, "a,c": 0.3}.', "FILE")
    ] = None,
    method: Annotated[str | None, text("Only model, replay, snips or dr.", "NAME")] = None,
    catalog_revenue: Margin = None,
    no_purchase_rate: Rate = None,
    item_effects: Effects = True,
    level: Level = 0.95,
    as_json: AsJson = False,
) -> None:
    """Estimate from a log what an assortment or a policy would earn."""
    import mnl_gym

    if bool(assortment) == bool(policy):
        raise ValueError("give either --assortment or --policy")
    offers = read_json(policy) if policy else assortment
    if not offers:
        raise ValueError(f"{policy} names no assortment")
    with _working():
        result = mnl_gym.evaluate(
            log,
            offers,
            method=method,
            catalog=catalog,
            catalog_revenue=catalog_revenue,
            no_purchase_rate=no_purchase_rate,
            item_effects=item_effects,
            level=level,
        )
    _show(result, as_json)


def _rule(flag: str, parts: list[str] | None, number: Callable[[str], float]) -> dict[str, Any]:
    """`column=2` and, for counts, `column:value=2`, as the mapping that `recommend` takes."""
    rule: dict[str, Any] = {}
    for part in parts or ():
        name, _, amount = part.rpartition("=")
        column, colon, value = name.partition(":") if number is int else (name, "", "")
        try:
            limit = number(amount if column else "")
        except ValueError:
            raise ValueError(
                f"{flag} takes a column and a number, as brand=2, not {part}"
            ) from None
        if column in rule and not (colon and isinstance(rule[column], dict)):
            raise ValueError(
                f"{flag} names {column!r} twice; give one number, or one for each value"
            )
        if colon:
            rule.setdefault(column, {})[value] = limit
        else:
            rule[column] = limit
    return rule


def _check_figure(plot: Path | None) -> None:
    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ValueError(f"--plot must name a .png, .svg, .pdf or .jpg file, not {plot}")


def _opened(path: Path | None) -> Any:
    """A saved log, or else the path of a table."""
    from mnl_gym.logs.log import ChoiceLog
    from mnl_gym.logs.store import is_saved_log

    return ChoiceLog.load(path) if path is not None and is_saved_log(path) else path


@contextmanager
def _working() -> Iterator[None]:
    """A spinner, and whatever an agent prints, go to standard error."""
    from rich.console import Console

    with redirect_stdout(sys.stderr), Console(stderr=True).status("Fitting"):
        yield


def _show(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result.summary())
