"""An experiment's results as tables: a row for each setting over its seeds, and a row for each cell."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean, stdev

from verbicl_core.metrics.scores import METRICS, Estimate, positive_class
from verbicl_core.predictors.icl.recipe import Feedback, preset_of
from verbicl_core.records import Json, ModelSettings, Usage
from verbicl_core.retrieval import RETRIEVERS
from verbicl_core.workflow.experiments.cells import SELECTING, TEACHING, TESTING, Result, Started, results_of
from verbicl_core.workflow.experiments.grid import DESIGNS, SELECTOR_TITLES, Cell
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

Table = list[dict[str, Json]]
GUIDE = (
    "Scores are out of 100, and are the mean over seeds ± the standard deviation. No feedback means examples alone. "
    "A design helped or hurt only where chance is an unlikely cause. An unusable reply counts as a mistake. "
    "The cost covers every step, from picking to the test."
)


@dataclass(frozen=True)
class Group:
    """The cells that differ only in their seed, and the results of those that have a score."""

    settings: dict[str, Json]
    cells: list[Cell]
    scored: list[Result]

    def spread(self, metric: str) -> tuple[float, float | None]:
        """Returns the mean and the sample deviation, in points."""
        values = [100 * each.scores[metric].value for each in self.scored]
        return fmean(values), stdev(values) if len(values) > 1 else None

    def score(self, metric: str) -> str:
        mean, deviation = self.spread(metric)
        provisional = " (provisional)" if any(each.provisional for each in self.scored) else ""
        return f"{mean:.1f}" + ("" if deviation is None else f" ± {deviation:.1f}") + provisional

    def cost(self, steps: Sequence[str] = (SELECTING, TEACHING, TESTING)) -> str:
        """Describes the mean cost of one seed, as if it shared no reply with another cell."""
        seeds = [each.spent for each in self.scored if each.spent]
        total = sum((spent[step] for spent in seeds for step in steps), Usage())
        if not total.calls:
            return ""
        price = f", ${total.cost / len(seeds):,.3f}" if total.cost else ""
        return counted(round(total.calls / len(seeds)), "call") + price


@dataclass(frozen=True)
class Findings:
    """An experiment's results. `varied` names the settings that tell the groups apart, and `fixed` holds the others."""

    preset: str | None
    metric: str
    groups: list[Group]
    varied: list[str]
    fixed: dict[str, Json]
    results: dict[Cell, Result]
    remarks: list[str]

    @property
    def summary(self) -> Table:
        """Returns a row for each group, without the columns that are empty so far."""
        rows = [self.named(group) | self._over_seeds(group) for group in self.groups]
        used = [name for name in rows[0] if any(row[name] for row in rows)]
        return [{name: row[name] for name in used} for row in rows]

    @property
    def cells(self) -> Table:
        """Returns a row for each cell, with scores in points and with its group's mean and deviation."""
        rows = [
            group.settings | {"Seed": cell.picking.seed} | self._measures(group, self.results.get(cell))
            for group in self.groups
            for cell in group.cells
        ]
        used = dict.fromkeys(name for row in rows for name, value in row.items() if value != "")
        columns = [name for name in dict.fromkeys([*rows[0], *used]) if name in used]
        return [{name: row.get(name) for name in columns} for row in rows]

    @property
    def best(self) -> str:
        """Names the settings with the highest mean score, once there are two to compare."""
        scored = [group for group in self.groups if group.scored]
        if len(scored) < 2:
            return ""
        means = [group.spread(self.metric)[0] for group in scored]
        title, so_far = METRICS[self.metric].title, " so far" if len(scored) < len(self.groups) else ""
        if (ties := means.count(max(means))) > 1:
            return f"{ties:,} settings share the highest {title}{so_far}, {max(means):.1f}."
        best = scored[means.index(max(means))]
        settings = ", ".join(f"{name.lower()} {value}" for name, value in self.named(best).items() if value)
        return f"The highest {title}{so_far} is {best.score(self.metric)}, with {settings}. A small lead may be chance."

    @property
    def caption(self) -> str:
        return " ".join(f"{name}: {value}." for name, value in self.fixed.items())

    def named(self, group: Group) -> dict[str, Json]:
        return {name: group.settings[name] for name in self.varied}

    def _over_seeds(self, group: Group) -> dict[str, Json]:
        title, scored = METRICS[self.metric].title, group.scored
        states = Counter(_state(self.results.get(cell)) for cell in group.cells)
        columns = [
            title,
            "95% interval of each seed",
            "Against no feedback",
            "Unusable replies",
            "Cost per seed",
        ]
        row = dict.fromkeys(columns, "")
        if scored:
            row[title] = group.score(self.metric)
            row["95% interval of each seed"] = "; ".join(
                _interval(each.scores[self.metric]) for each in scored
            )
            row["Against no feedback"] = _gain([each.gain for each in scored if each.gain])
            if unusable := sum(each.unreadable for each in scored):
                row["Unusable replies"] = f"{unusable / sum(each.n for each in scored):.1%}"
            row["Cost per seed"] = group.cost()
        return row | {"Seeds": ", ".join(f"{count} {state}" for state, count in states.items())}

    def _measures(self, group: Group, result: Result | None) -> dict[str, Json]:
        if result is None or result.failure:
            return {"Status": _state(result)}
        title, (mean, deviation) = METRICS[self.metric].title, group.spread(self.metric)
        others = {name: each for name, each in result.scores.items() if name != self.metric}
        return {
            "Status": _state(result),
            "n": result.n,
            "Left out as picks": result.seen_in_labels,
            **_with_bounds(title, result.scores[self.metric]),
            **_with_bounds("Gain", result.gain),
            "Mean over seeds": round(mean, 2),
            "Deviation over seeds": None if deviation is None else round(deviation, 2),
            **{METRICS[name].title: round(100 * each.value, 2) for name, each in others.items()},
            "Labels used": result.labels,
            "Words a label": round(result.words, 1),
            "Notes": result.notes,
            "No usable answer": result.unreadable,
            **result.errors,
            **_spending(result.spent),
        }


def findings(project: Project, started: Started) -> Findings:
    experiment = started.experiment
    results = results_of(project, experiment, started.data, started.metric)
    alike = defaultdict(list)
    for cell in sorted(experiment.cells, key=lambda cell: cell.picking.budget or inf):
        alike[tuple(settings_of(cell).items())].append(cell)
    groups = [
        Group(dict(settings), cells, [results[c] for c in cells if c in results and results[c].scores])
        for settings, cells in alike.items()
    ]
    values = {name: {g.settings[name] for g in groups} - {""} for name in groups[0].settings}
    varied = [name for name, seen in values.items() if len(seen) > 1] or ["Design"]
    fixed = {name: next(iter(seen)) for name, seen in values.items() if seen and name not in varied}
    if n := max((each.n + each.seen_in_labels for each in results.values()), default=0):
        fixed |= {"Test texts": n, "Scoring": experiment.scoring}
    if "binary_f1" in project.task.metrics:
        fixed["Binary F1"] = f'F1 of "{positive_class(project.task.allowed())}"'
    return Findings(
        experiment.preset, started.metric, groups, varied, fixed, results, _remarks(results.values())
    )


def settings_of(cell: Cell) -> dict[str, Json]:
    """Describes every setting but the seed. A setting that the cell does not use is empty."""
    picking, prompts = cell.picking, not DESIGNS[cell.design].fine_tunes
    columns = f"top {picking.top_k}" if picking.columns == "top-k" else picking.columns
    return {
        "Budget": str(picking.budget or "all"),
        "Selector": SELECTOR_TITLES[picking.selector],
        "Retriever": RETRIEVERS[cell.recipe.retriever].title if prompts else "",
        "Shots": str(cell.recipe.shots) if prompts else "",
        "Design": DESIGNS[cell.design].title,
        "Recipe": (preset_of(cell.recipe) or "") if prompts else "",
        "Variant": _variant(cell.recipe.feedback) if cell.recipe.feedback else "",
        "Model": _name(cell.model) if prompts else _name(picking.model),
        "Writer": _name(cell.writer),
        "Fine-tuned": "" if prompts else _name(cell.model),
        "Encoder": picking.encoder.name,
        "Columns": columns if picking.selector == "coverage" else "",
    }


def _name(model: ModelSettings | None) -> str:
    return model.bare_name if model else ""


def _variant(feedback: Feedback) -> str:
    usual = Feedback()
    differences = []
    if feedback.wrong_share != usual.wrong_share:
        differences.append(f"{feedback.wrong_share:.0%} wrong")
    if feedback.order != usual.order:
        differences.append(feedback.order.replace("-", " "))
    if feedback.ascending:
        differences.append("ascending")
    if feedback.priors != usual.priors:
        differences.append(f"{feedback.priors} priors")
    if feedback.omit:
        differences.append(f"without {' or '.join(feedback.omit)}")
    if (feedback.when_right, feedback.when_wrong) != (usual.when_right, usual.when_wrong):
        differences.append(f'"{feedback.when_wrong}"')
    return ", ".join(differences) or "standard"


def _state(result: Result | None) -> str:
    if result is None:
        return "waiting"
    return "failed" if result.failure else "provisional" if result.provisional else "done"


def _interval(score: Estimate, sign: str = "") -> str:
    return " to ".join(f"{100 * bound:{sign}.1f}" for bound in score.interval)


def _with_bounds(name: str, score: Estimate | None) -> dict[str, Json]:
    values = [round(100 * each, 2) for each in (score.value, *score.interval)] if score else [None] * 3
    return dict(zip((name, f"{name} low", f"{name} high"), values, strict=True))


def _spending(spent: Mapping[str, Usage]) -> dict[str, Json]:
    columns: dict[str, Json] = {}
    for step, usage in spent.items():
        columns[f"{step} calls"] = usage.calls
        columns[f"{step} tokens"] = usage.input_tokens + usage.output_tokens
        columns[f"{step} cost ($)"] = None if usage.cost is None else round(usage.cost, 4)
    return columns


def _gain(gains: list[Estimate]) -> str:
    if not gains:
        return ""
    verdicts = Counter(
        "helped" if each.interval[0] > 0 else "hurt" if each.interval[1] < 0 else "too close to tell"
        for each in gains
    )
    mean = f"{100 * fmean(each.value for each in gains):+.1f}"
    if len(gains) == 1:
        return f"{mean} ({_interval(gains[0], '+')}), {next(iter(verdicts))}"
    return f"{mean}, " + ", ".join(
        f"{verdict} in {counted(count, 'seed')}" for verdict, count in verdicts.items()
    )


def _remarks(results: Iterable[Result]) -> list[str]:
    done = list(results)
    failures = Counter(each.failure for each in done if each.failure)
    remarks = [f"{counted(count, 'cell')} failed. {reason}" for reason, count in failures.items()]
    if provisional := sum(each.provisional for each in done):
        remarks.append(
            f"Provisional: {counted(provisional, 'cell')} had failed calls, or need scoring again. Resume to finish."
        )
    if seen := max((each.seen_in_labels for each in done), default=0):
        remarks.append(
            f"A cell is not scored on test texts that are among its picks, which leaves out up to {seen:,}."
        )
    return remarks + list(dict.fromkeys(remark for each in done for remark in each.remarks))
