"""Every command, by step. `verbicl --help` prints this table, and so has no command to import."""

from typing import NamedTuple


class Listing(NamedTuple):
    """The module of this package that defines a command, and the command's line in `verbicl --help`."""

    module: str
    summary: str


STEPS = {
    "Start": {
        "app": Listing("app", "Open the web app."),
        "demo": Listing("app", "Go through every step on a sample."),
        "status": Listing("settings", "Show where a project stands, and what to do next."),
    },
    "Data": {
        "init": Listing("data", "Make a project."),
        "import": Listing("data", "Add the texts of a file."),
        "imports": Listing("data", "List the imported files, or take one back."),
        "labels": Listing("labels", "Show or change the label names and guidelines."),
        "propose-classes": Listing("proposals", "Propose classes by grouping similar texts."),
    },
    "Select": {
        "select": Listing("select", "Pick the texts that are most worth labelling."),
        "next-round": Listing("select", "Pick more, from the texts that a run was unsure of."),
    },
    "Label": {
        "label": Listing("labelling", "Label the picks, or an audit, in a spreadsheet."),
        "reveal": Listing("labelling", "Label the picks with the answers from their file."),
        "check-labels": Listing("labelling", "Find the labels that are most likely to be wrong."),
    },
    "Notes": {
        "notes": Listing("notes", "Write notes on the language model's mistakes."),
        "review": Listing("notes", "Read the notes, and accept, edit or reject them."),
    },
    "Predict": {
        "predict": Listing("predicting", "Predict the test set, or the rest of the pool."),
        "try": Listing("predicting", "Predict one text."),
        "resume": Listing("predicting", "Finish a run that was stopped."),
        "batches": Listing("predicting", "List, finish or cancel runs made with --batch."),
    },
    "Results": {
        "score": Listing("results", "Score a run, overall and for each label name."),
        "runs": Listing("results", "List the runs with their scores, or name one."),
        "compare": Listing("results", "See whether one run is better than another."),
        "audit": Listing("audits", "Score a run over the pool on a random sample."),
        "threshold": Listing("audits", "Find the predictions that a person should check."),
        "report": Listing("results", "Write a report on a run, as one HTML file."),
        "export": Listing("export", "Write the labelled texts, the labeller and more."),
    },
    "Raising a score": {
        "mistakes": Listing("fixes", "List a run's mistakes."),
        "fix": Listing("fixes", "Answer a mistake with a note, guideline or new gold."),
        "rerun": Listing("fixes", "Try your fixes on the mistakes, at little cost."),
        "dev-split": Listing("fixes", "Set aside part of the test set to try fixes on."),
        "recipes": Listing("predicting", "Check which kind of prompt suits your model."),
    },
    "Production": {
        "apply": Listing("deploy", "Label a file with an exported labeller."),
        "serve": Listing("deploy", "Label texts over HTTP, or for Label Studio."),
        "evaluate": Listing("deploy", "Score a labeller on a gold file, as a test in CI."),
    },
    "Team": {
        "invite": Listing("team", "Add a person, and print their sign-in link."),
        "people": Listing("team", "List the team."),
        "person": Listing("team", "Change a person's role, projects or email address."),
        "revoke": Listing("team", "Remove a person, or sign them out."),
        "assign": Listing("team", "Share out the labelling, or show its progress."),
        "agreement": Listing("team", "Show how far people's labels agree."),
        "answers": Listing("team", "Import several people's labels from one file."),
    },
    "Settings": {
        "configure": Listing("settings", "Choose the language model, spending cap and more."),
        "trust": Listing("team", "Confirm that a server may see your texts."),
        "backup": Listing("data", "Copy a project, even while it is in use."),
    },
    "Research": {
        "datasets": Listing("data", "List the public data sets from the papers."),
        "dataset": Listing("data", "Make a project from one of them."),
        "experiment": Listing("experiments", "Compare ways of picking and prompting, on gold."),
    },
}
COMMANDS = {name: listing for step in STEPS.values() for name, listing in step.items()}
