"""From a chart or a table to its texts, and from a text to its prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from math import ceil
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

from pages.results.fix_dialog import open_fix
from pages.shared import layout, safe
from pages.shared.batches import withheld
from pages.shared.session import current_person
from verbicl_core.metrics.breakdown import OutcomeGroup
from verbicl_core.records import Demonstration, Fragment, Json, digest
from verbicl_core.reporting import markup
from verbicl_core.tasks import Task
from verbicl_core.workflow.predict.try_sentence import Exchange, exchanges, nearest_examples
from verbicl_core.workflow.results.comparisons import answers_html
from verbicl_core.workflow.results.evaluation import EvaluatedRun
from verbicl_core.workflow.results.summary import STUDENT
from verbicl_core.workflow.wording import dropped_sentence, run_name

_PAGE_SIZE = 6
NOTHING_MARKED = "Nothing to show", "The labels and the predictions are all empty."
_FIX_MARKS = {"gold": "Label corrected.", "note": "Note written.", "guidelines": "Guidelines edited."}


@dataclass(frozen=True)
class Listing:
    """Holds a group of a run's examples. With `beside`, that run's answers are shown too."""

    group: OutcomeGroup
    evaluated: EvaluatedRun
    beside: EvaluatedRun | None = None

    @property
    def run_to_fix(self) -> int:
        """Returns the run that a fix is made from: the audited one, or the one that a rerun repeats."""
        if self.evaluated.sample:
            return self.evaluated.sample.audit.run
        return (
            self.beside if self.beside and self.evaluated.run.purpose == "rerun" else self.evaluated
        ).run.id


@dataclass(frozen=True)
class Explorer:
    """Shows one list of examples, chosen by a click on a chart or, by keyboard, in a select box."""

    key: str
    listings: dict[str, Listing]

    @property
    def chosen(self) -> str:
        title = st.session_state.get(self.key)
        return title if title in self.listings else next(iter(self.listings))

    def choose(self, title: str) -> None:
        st.session_state[self.key] = title

    def chart(self, name: str, draw: Callable[[str], Figure], alt: str, prefix: str = "") -> None:
        """Shows a clickable chart. `draw` is told which group to outline, and its titles have `prefix` in the list."""
        figure = draw(self.chosen.removeprefix(prefix) if self.chosen.startswith(prefix) else "")
        key = f"{self.key}_{name}_{digest(self.chosen)}"
        clickable_chart(key, figure, alt, lambda point: self.choose(prefix + point["customdata"][0]))

    def examples(self) -> None:
        self.choose(self.chosen)
        with st.container(horizontal=True, vertical_alignment="center"):
            title = st.selectbox(
                "Texts to list",
                self.listings,
                format_func=lambda title: f"{title} ({self.listings[title].group.count:,})",
                key=self.key,
                label_visibility="collapsed",
            )
            listing = self.listings[title]
            ids = listing.group.example_ids
            pages = ceil(len(ids) / _PAGE_SIZE)
            key = f"{self.key}_page_{digest([title, pages])}"
            start = layout.stepper(pages, key) * _PAGE_SIZE
        safe.caption(markup.COLOUR_KEY if ids else "There are none.")
        for place, example_id in enumerate(ids[start : start + _PAGE_SIZE]):
            with st.container(horizontal=True, wrap=False, key=f"example_{self.key}_{place}"):
                st.html(_listing_html(listing, example_id) + _fixes_html(listing.evaluated, example_id))
                self._buttons(listing, example_id)

    def _buttons(self, listing: Listing, example_id: str) -> None:
        name = digest([listing.evaluated.run.id, example_id])
        with st.container(width="content", gap=None, horizontal_alignment="right"):
            key = f"{self.key}_details_{name}"
            st.button("Details", key=key, type="tertiary", on_click=_details, args=(listing, example_id))
            if current_person().can("review") and not listing.evaluated.by_id[example_id].right:
                key = f"{self.key}_fix_{name}"
                st.button(
                    "Fix", key=key, type="tertiary", on_click=open_fix, args=(listing.run_to_fix, example_id)
                )


def clickable_chart(key: str, figure: Figure, alt: str, on_click: Callable[[Json], None]) -> None:
    """Shows a chart, and calls `on_click` with the point that is clicked."""
    # A new key for each figure drops Plotly's own selection, or a second click on a point would only undo it.
    key += f"_{digest(figure.to_json())}"

    def clicked() -> None:
        for point in st.session_state[key]["selection"]["points"]:
            on_click(point)

    config = {"displayModeBar": False}
    st.plotly_chart(figure, key=key, on_select=clicked, selection_mode="points", config=config, alt=alt)


def table_explorer(
    key: str,
    table: Sequence[object],
    groups: Sequence[OutcomeGroup],
    evaluated: EvaluatedRun,
    guide: str,
    **options: Any,
) -> None:
    """Shows a table in which a click on a row lists that group's texts."""
    if not groups:
        layout.placeholder(*NOTHING_MARKED)
        return
    explorer = Explorer(key, listed(groups, evaluated))
    table_key = f"{key}_table_{evaluated.run.id}_{evaluated.task.scoring}_{evaluated.part}"

    def clicked() -> None:
        for row, _ in st.session_state[table_key]["selection"]["cells"]:
            explorer.choose(groups[row].title)

    left, right = st.columns([4, 3], gap="medium")
    with left:
        st.dataframe(
            table, key=table_key, on_select=clicked, selection_mode="single-cell", placeholder="–", **options
        )
        safe.caption(f"{guide} Click a row to see its texts.")
    with right:
        explorer.examples()


def group_of(title: str, ids: Sequence[str]) -> OutcomeGroup:
    return OutcomeGroup(title, len(ids), tuple(ids))


def listed(groups: Sequence[OutcomeGroup], evaluated: EvaluatedRun, prefix: str = "") -> dict[str, Listing]:
    return {prefix + group.title: Listing(group, evaluated) for group in groups}


def demonstration_html(task: Task, shown: Demonstration) -> str:
    """Renders a demonstration with its notes, and any prediction feedback."""
    html = markup.labelled(task, shown.example, shown.label)
    if notes := "".join(f'<li dir="auto">{escape(hint.text)}</li>' for hint in shown.hints):
        html += f'<ul class="v-notes">{notes}</ul>'
    if shown.prior is not None:
        outcome = "right" if shown.prior == shown.label else "wrong"
        html += safe.caption_html(f"The model’s earlier answer was {outcome}: {task.render(shown.prior)}")
    return html


def nearest_list(task: Task, nearest: Sequence[Demonstration]) -> None:
    """Explains a student's answer, which has no prompt."""
    like = " These labelled texts are the most like this one." if nearest else ""
    safe.caption(f"The student answered. It is {STUDENT}, and it has no prompt.{like}")
    safe.rows((str(i), demonstration_html(task, each), "") for i, each in enumerate(nearest, 1))


def _listing_html(listing: Listing, example_id: str, with_own: bool = False) -> str:
    named = {"Model": listing.evaluated}
    if listing.beside:
        named = {run_name(each.run): each for each in (listing.beside, listing.evaluated)}
    return answers_html(example_id, named, with_own=with_own)


def _fixes_html(evaluated: EvaluatedRun, example_id: str) -> str:
    """Marks a text that a fix was made from, since its answer stays as it was until it is predicted again."""
    made = [each for each in evaluated.fixes if each.example_id == example_id]
    kinds = {each.kind for each in made}
    if not evaluated.sample and example_id not in evaluated.corrected:  # Its gold may have been restored.
        kinds.discard("gold")
    marks = [mark for kind, mark in _FIX_MARKS.items() if kind in kinds]
    if any(each.kind != "gold" and each.last_run >= evaluated.run.id for each in made):
        marks.append("This prediction is from before that.")
    return f'<div class="v-fixed">✓ {" ".join(marks)}</div>' if marks else ""


@st.dialog("How this prediction was made", width=760, position="right")
def _details(listing: Listing, example_id: str) -> None:
    st.html(_listing_html(listing, example_id, with_own=True))
    evaluated = listing.evaluated
    if listing.beside:
        runs = {each.run.id: each for each in (evaluated, listing.beside)}
        chosen = st.segmented_control(
            "Run",
            runs,
            default=evaluated.run.id,
            required=True,
            format_func="Run {}".format,
            label_visibility="collapsed",
        )
        evaluated = runs[chosen]
    each = evaluated.by_id[example_id]
    confidence = (
        "" if each.prediction.confidence is None else f" Its confidence is {each.prediction.confidence:.2f}."
    )
    safe.caption(f"Text {example_id} in run {evaluated.run.id}.{confidence}")
    if each.changed:
        safe.info(
            "The student, a small model that learns from your labels, changed the language model’s answer."
        )
    if each.dropped:
        safe.warning(dropped_sentence(each.dropped))
    if each.prediction.remark:
        safe.warning(each.prediction.remark)
    if withheld("Prompts and their examples"):
        return
    if evaluated.run.stale:
        safe.caption("The examples below use the old label names.")
    if each.prediction.by_student:
        nearest_list(evaluated.task, nearest_examples(evaluated.predictor, each.prediction))
    if not each.prediction.calls:
        return
    place = _choose_call([call.window for call in each.prediction.calls], len(each.example.text))
    _exchange(evaluated.task, exchanges(evaluated.predictor, each.example, each.prediction)[place])


def _choose_call(windows: Sequence[Fragment], length: int) -> int:
    """Returns a call's place. A long text has a call for each of its parts, and with votes each part has several."""
    parts = list(dict.fromkeys(windows))
    part = parts[0]
    with st.container(horizontal=True):
        if len(parts) > 1:
            part = st.selectbox(
                "Part of this long text",
                parts,
                format_func=lambda each: f"Characters {each[0] + 1:,} to {each[1]:,} of {length:,}",
            )
        votes = [place for place, window in enumerate(windows) if window == part]
        if len(votes) == 1:
            return votes[0]
        return votes[
            st.selectbox("Vote", range(len(votes)), format_func=lambda i: f"{i + 1} of {len(votes)}")
        ]


def _exchange(task: Task, call: Exchange) -> None:
    shown, prompt, reply = st.tabs(["Examples and notes", "Exact prompt", "Raw reply"])
    with shown:
        safe.rows(
            (str(i), demonstration_html(task, each), "") for i, each in enumerate(call.demonstrations, 1)
        )
        if not call.demonstrations:
            safe.caption("The prompt held no examples.")
    prompt.code(call.prompt, language=None, wrap_lines=True)
    reply.code(call.reply, language=None, wrap_lines=True)
