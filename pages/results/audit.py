"""The steps from a pool run to its export: a random sample, a confidence threshold and a review."""

import streamlit as st

from pages.shared import safe
from pages.shared.batches import gold_menu, open_batch
from pages.shared.export import export_menu, labelled_file_button
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import audits
from verbicl_core.workflow.results.audits import MAX_AUDIT_SIZE, AuditSample
from verbicl_core.workflow.results.summary import Summary, halving_sentence
from verbicl_core.workflow.results.thresholds import ReviewQueue, review_of, set_threshold
from verbicl_core.workflow.wording import counted

_DEFAULT_PERCENT = 10.0
_STEPS = ("Label a random sample", "Find the sure predictions", "Review the rest", "Download")
_VIEWER_STEPS = ("The random sample", "The sure predictions", "The review")


def audit_steps(project: Project, run: Run, summary: Summary | None, why_unscored: str = "") -> None:
    sample = audits.sample_of(project, run.id)
    if why_unscored and sample and why_unscored not in sample.remarks:
        safe.info(why_unscored)
    review = review_of(project, run.id) if summary else None
    titles = _STEPS if project.person.can("review") else _VIEWER_STEPS
    with st.container(key="results_steps"):
        columns = st.columns([6, 6, 4, 5][: len(titles)], border=True)
    for number, (column, title) in enumerate(zip(columns, titles, strict=True), 1):
        column.html(f'<h2 class="v-step"><span>{number}</span>{title}</h2>')
    with columns[0]:
        _sample_step(project, run, sample, summary)
    with columns[1]:
        _threshold_step(project, run, review, ready=bool(summary and sample and not sample.waiting))
    with columns[2]:
        _review_step(project, sample, review)
    for column in columns[3:]:
        with column:
            _export_step(project, run, done=review is not None and review.reviewed >= review.queued)


def _sample_step(project: Project, run: Run, sample: AuditSample | None, summary: Summary | None) -> None:
    if sample is None:
        texts = counted(run.size, "text")
        hint = " With 200, accuracy is good to about 7 points either way." if run.size >= 200 else ""
        safe.caption(f"To score this run, label some of its {texts} without seeing the predictions.{hint}")
        _draw_control(project, run, 0, audits.default_audit_size(run))
        return
    drawn = len(sample.ids)
    st.progress((drawn - sample.waiting) / drawn, f"{len(sample.truth):,} of {drawn:,} labelled")
    if project.person.can("review"):
        with st.container(horizontal=True):
            if sample.waiting and st.button("Label the sample", type="primary"):
                open_batch(project.path, sample.audit.sample)
            gold_menu(project, sample.audit.sample, "Reveal gold")
    if not sample.waiting and summary and summary.score.audit:
        safe.caption(halving_sentence(summary.score.audit))
    if not sample.waiting and drawn < min(run.size, MAX_AUDIT_SIZE):
        _draw_control(project, run, drawn, drawn)
    if sample.remarks and not summary:
        safe.warning("\n".join(sample.remarks))


def _draw_control(project: Project, run: Run, drawn: int, default: int) -> None:
    if not project.person.can("review"):
        return
    maximum = min(run.size, MAX_AUDIT_SIZE) - drawn
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label, key = "More texts" if drawn else "Texts", f"audit_size_{run.id}_{drawn}"
        more = st.number_input(label, 1, maximum, min(maximum, default), key=key, width=100)
        drawing = st.button(
            "Draw more texts" if drawn else "Draw a sample",
            # A late second click finds this button gone, so it cannot draw again. An audit never shrinks.
            key=f"audit_draw_{run.id}_{drawn}",
            type="secondary" if drawn else "primary",
        )
    if drawing:
        with safe.showing_mistakes():
            audits.draw_audit(project, run.id, drawn + more)
            st.rerun()


def _threshold_step(project: Project, run: Run, review: ReviewQueue | None, ready: bool) -> None:
    if review:
        first, *others = review.threshold.lines
        (safe.success if review.threshold.cut else safe.info)(first)
        safe.caption(" ".join([*others, "The audit has changed since."] if review.outdated else others))
    elif not project.person.can("review"):
        safe.caption("Nobody has looked for them yet.")
    else:
        when = "Choose" if ready else "Once the sample is labelled, choose"
        safe.caption(
            f"{when} the share of mistakes that you can accept. The audit then shows which predictions are "
            "sure enough."
        )
    if ready and project.person.can("review"):
        _threshold_control(project, run, review)


def _threshold_control(project: Project, run: Run, review: ReviewQueue | None) -> None:
    default = 100 * review.threshold.error_rate if review else _DEFAULT_PERCENT
    with st.container(horizontal=True, vertical_alignment="bottom"):
        low, high = min(0.1, default), max(99.0, default)
        percent = st.number_input(
            "Mistakes, %", low, high, default, 1.0, "%g", f"error_rate_{run.id}", width=100
        )
        finding = st.button("Find the threshold", type="secondary" if review else "primary")
    if finding:
        with safe.showing_mistakes():
            set_threshold(project, round(percent / 100, 9), run.id)
            st.rerun()


def _review_step(project: Project, sample: AuditSample | None, review: ReviewQueue | None) -> None:
    if sample is None or review is None:
        safe.caption("The other predictions wait here for you to check, least sure first.")
    elif not review.queued:
        safe.caption("Nothing is left to review.")
    else:
        st.progress(
            min(1.0, review.reviewed / review.queued), f"{review.reviewed:,} of {review.queued:,} reviewed"
        )
        safe.caption(f"{counted(review.corrected, 'prediction')} corrected. Reviews do not change the score.")
        is_next = review.reviewed < review.queued and not sample.waiting
        if project.person.can("label") and st.button(
            "Review them", type="primary" if is_next else "secondary"
        ):
            open_batch(project.path, sample.audit.review)


def _export_step(project: Project, run: Run, done: bool) -> None:
    safe.caption("Your file with its labels, and people’s corrections so far.")
    if not project.person.can("manage"):
        safe.caption("An owner can download it.")
        return
    labelled_file_button(project, run.id, primary=done)
    if st.button("Export something else", type="tertiary", key="export"):
        _export(project, run.id)


@st.dialog("Export")
def _export(project: Project, run_id: int) -> None:
    export_menu(project, run_id)
