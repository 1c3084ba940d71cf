"""The tab that predicts one typed text, and shows which example covers which of its words."""

import streamlit as st

from pages.results.examples import demonstration_html, nearest_list
from pages.shared import safe
from pages.shared.batches import withheld
from pages.shared.job_panel import job_panel
from pages.shared.runs import answer_html
from verbicl_core.records import from_json
from verbicl_core.reporting import markup
from verbicl_core.reporting.markup import Mark
from verbicl_core.tasks import task_for
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import TrySentenceJob
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.predict.try_sentence import LONGEST_TEXT, Trial, context_fields
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.attribution import attributed_trial
from verbicl_core.workflow.wording import model_location, short_name

_COLOURS = 8


def try_a_text(project: Project, run: Run | None) -> None:
    run_id = run.id if run else None
    with st.form("results_try", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            text = st.text_input(
                "Text", max_chars=LONGEST_TEXT, placeholder="Type a text", label_visibility="collapsed"
            )
            context = {
                name: st.text_input(
                    f"Context field {number}", placeholder=name, label_visibility="collapsed", width=170
                )
                for number, name in enumerate(context_fields(project), 1)
            }
            asked = st.form_submit_button("Predict this text", type="primary")
        safe.caption(_who_is_asked(project, run))
    if asked and text.strip():
        st.session_state["results_trial"] = jobs.submit(
            project, TrySentenceJob(text=text, context=context, run_id=run_id)
        ).id
    if "results_trial" not in st.session_state:
        return
    job = jobs.get_job(project, st.session_state["results_trial"])
    # The latest trial may be this one resumed, or someone else's.
    if job.state != "done" and (latest := job_panel(project, "try")) and latest.arguments == job.arguments:
        job = latest
    if job.state == "done" and job.arguments["run_id"] == run_id:
        _show(from_json(Trial, job.result))


def _who_is_asked(project: Project, run: Run | None) -> str:
    model, source = (run.model, f"run {run.id}’s") if run else (project.settings.model, "today’s")
    asked = f"{short_name(model)} {model_location(model)}, with {source} labels and notes"
    if run is None or run.cascade is None:
        return f"Asks {asked}."
    if run.cascade.asked:
        return f"Asks {source} student. If that is unsure, it asks {asked}."
    return f"Asks {source} student, on this machine. No language model is asked."


def _show(trial: Trial) -> None:
    task, example, prediction = task_for(trial.spec), trial.example, trial.prediction
    left, right = st.columns(2, gap="medium")
    with left:
        safe.caption("The prediction")
        st.html(answer_html(task, attributed_trial(trial)))
        if prediction.answer and not task.items(prediction.answer.label):
            safe.info("Nothing was found in this text.")
        if prediction.remark:
            safe.warning(prediction.remark)
        if withheld("Prompts and their examples"):
            return
        if prediction.by_student:
            with right:
                nearest_list(task, trial.demonstrations)
            return
        if trial.covers:
            safe.caption("Each word has the number of the example that is closest to it in meaning.")
            marks = [
                Mark([(c.start, c.end)], str(c.index + 1), f"cover-{c.index % _COLOURS}")
                for c in trial.covers
            ]
            st.html(markup.marked_text(example.text, marks))
        with st.expander("Exact prompt and raw reply"):
            for call in trial.exchanges:
                st.code(call.prompt, language=None, wrap_lines=True)
                st.code(call.reply, language=None, wrap_lines=True)
    with right:
        safe.rows(
            (str(index + 1), demonstration_html(task, shown) + _covered(trial, index), "")
            for index, shown in enumerate(trial.demonstrations)
        )


def _covered(trial: Trial, index: int) -> str:
    there = trial.demonstrations[index].example.text
    pairs = [
        f"{trial.example.text[cover.start : cover.end]} ≈ {there[slice(*cover.matched)]} ({cover.score:.2f})"
        for cover in trial.covered_by(index)
    ]
    return safe.caption_html(f"Similar words: {' · '.join(pairs)}") if pairs else ""
