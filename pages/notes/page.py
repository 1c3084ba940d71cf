"""Notes: have notes written on the model's mistakes, and review them."""

from functools import partial

import streamlit as st

from pages.notes import actions
from pages.notes.feedback import feedback_view
from pages.notes.review import dialog_request, own_note_button, review_notes
from pages.shared import layout, safe
from pages.shared.batches import withheld
from pages.shared.job_panel import job_panel
from pages.shared.session import current_project
from verbicl_core.workflow.notes import review, writer
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.prediction import cascade_for
from verbicl_core.workflow.predict.predictors import count_notes
from verbicl_core.workflow.wording import counted

project = current_project()
# Jobs are read first. One that ends in between is then still waited for, and its result is drawn.
note_jobs = review.note_jobs(project)
cards, run = review.list_cards(project), writer.last_run(project)
header = st.container(horizontal=True, vertical_alignment="center")
with header:
    layout.heading("Notes", actions.lead(project, run, cards))
if not cards and not overview(project).labelled:
    layout.empty_state(
        "No mistakes to learn from yet",
        "Label some texts first. The language model then tries them, and notes are written on its mistakes.",
        "label",
        "Go to Label",
    )
if project.task.takes_feedback and st.session_state.get(actions.FEEDBACK):
    header.button("Back to the notes", on_click=partial(st.session_state.pop, actions.FEEDBACK, None))
    feedback_view(project)
    st.stop()

# One container, whatever it holds, so that the review component below keeps its place.
with st.container():
    job = job_panel(project, "notes", "check_all", "try_all")
    busy, hidden = bool(job and job.active), withheld("Some notes")
    if job and job.state == "done" and (failed := job.result["failed"]):
        safe.warning(f"{counted(failed, 'call')} failed. Start it again to retry only those.")
    if cards and job and job.kind == "notes" and job.state == "done" and (gaps := actions.gaps(job)):
        safe.caption(gaps)
    if (count := count_notes(project)).used != count.accepted:
        safe.info(count.sentence)

flawless = (
    run and not (cards or hidden) and not run.statuses.get("failed") and not actions.wrong_in(project, run)
)
with header:
    own_note_button(project)
    again = "Write notes again" if run else "Write notes"
    if (cards or flawless) and st.button(again, icon=":material/refresh:", disabled=busy):
        actions.write_again(project)
    shows_tools = actions.advanced_menu(project, cards)
    if cards:
        layout.next_step("predict", "Go to Predict", primary=not any(card.awaits_verdict for card in cards))

if cards:
    review_notes(project, cards, note_jobs, busy, shows_tools)
    asked = dialog_request(project)
    if "example" in asked:
        actions.fix_label(project, asked["example"], asked["key"])
    elif asked and st.session_state.get("trial_offered") != asked["key"]:
        st.session_state["trial_offered"] = asked["key"]
        actions.try_all(project, cards)
elif run and flawless and not busy:
    layout.empty_state(
        "No mistakes, so no notes",
        f"The model got all {run.size:,} labelled texts right. Label more to find harder ones, or go on.",
        "predict",
        "Go to Predict",
    )
elif not busy:
    with st.container(border=True):
        if job and job.state == "done" and job.result.get("one_offs") and not hidden:
            safe.info(
                "No two mistakes share a cause, so there is no rule to write. Label more texts, or choose "
                "“One note for each mistake” under Advanced."
            )
        if can_skip := bool(cascade_for(project)):
            with st.container(horizontal=True, vertical_alignment="center"):
                safe.info(
                    "You can skip this step. Until you connect a language model, a small model called the student "
                    "predicts your pool, and it reads no notes."
                )
                layout.next_step("predict", "Skip to Predict")
        # After a job that stopped, Resume is the way on.
        actions.write_form(project, primary=not can_skip and (job is None or job.state == "done"))
