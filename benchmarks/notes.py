"""How many cards 64 labels give, and the built-in model alone with and without their notes, all accepted.

    python benchmarks/notes.py DATASETS FOLDER [--sets NAME ...] [--texts 100] [--retriever set-bsr] [--student]
        [--model local:HUB_ID]

The built-in model's notes come from templates, and any other model words its own.
The projects stay in FOLDER, so a second run asks only about further texts.
With --student no language model runs, and the cards are on a quick student's mistakes, held out in four folds.
"""

from dataclasses import replace
from pathlib import Path

from public_data import MINILM, arguments
from recipes import PICKS, revealed

from verbicl_core.metrics.scores import difference, estimate
from verbicl_core.predictors import student as students
from verbicl_core.predictors.icl.notes.conventions import group_mistakes
from verbicl_core.predictors.icl.notes.evidence import LabelIndex
from verbicl_core.predictors.icl.notes.mistakes import cases_for
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.predictors.student import StudentSettings, TrainingData
from verbicl_core.records import DEFAULT_MODEL, ModelSettings, Prediction
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.recipe_check import in_points
from verbicl_core.workflow.results.evaluation import evaluate

SETS = ("ncbi-disease", "tweetner7", "phee", "mtop")
FOLDS = 4


def card_counts(mistakes, groups):
    """Each group is a convention with its number of notes."""
    return {
        "Mistakes, a card each before": mistakes,
        "Cards": len(groups),
        "Times fewer": f"{mistakes / len(groups):.1f}",
        "Cards with a cue": sum(bool(each.cue) or each.kind == "apart" for each, _ in groups),
        "Mistakes on no card": mistakes - sum(count for _, count in groups),
    }


def cards(project):
    done = project.make_notes()
    project.accept_all()
    return card_counts(
        done.mistakes, [(card.lead.convention, len(card.notes)) for card in project.note_cards()]
    )


def students_cards(project):
    predictor, predicted = build_predictor(project), {}
    task, labels = predictor.task, predictor.demonstrations
    for fold in range(FOLDS):
        seen = TrainingData([each for at, each in enumerate(labels) if at % FOLDS != fold])
        held_out = [each.example for each in labels[fold::FOLDS]]
        guesses = students.train(task, seen, StudentSettings("quick", 0, MINILM.name)).predict(held_out)
        predicted |= {e.id: Prediction(e.id, "ok", g.answer) for e, g in zip(held_out, guesses, strict=True)}
    groups = group_mistakes(LabelIndex(task, labels), cases_for(predictor, predicted))
    offered = [(each.convention, len(each.members)) for each in groups if not each.one_off]
    return card_counts(sum(len(each.members) for each in groups), offered)


def scores(project, texts):
    task, recipe = project.task, project.settings.recipe
    runs = (
        project.predict(limit=texts, recipe=each, llm_share=1)
        for each in (recipe, replace(recipe, notes="none"))
    )
    noted, plain = ([each.outcomes for each in evaluate(project, run.id).examples] for run in runs)
    metric, names = task.metrics[0], task.allowed()
    return {
        "Test texts": len(plain),
        "Without notes": in_points(estimate(metric, plain, names)),
        "With notes": in_points(estimate(metric, noted, names)),
        "Paired difference": in_points(difference(metric, noted, plain, names), "+"),
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=PICKS, default=SETS)
    parser.add_argument("--texts", type=int, default=100, help="0 only counts the cards.")
    parser.add_argument("--retriever", default=RECOMMENDED.retriever)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--student", action="store_true")
    options = parser.parse_args()
    columns = []
    for name in options.sets:
        project = revealed(name, options.datasets, options.folder)
        recipe = replace(RECOMMENDED, retriever=options.retriever, rerank=False)
        project.configure(recipe=recipe, model=ModelSettings(options.model))
        if options.student:
            columns.append(students_cards(project))
        else:
            columns.append(cards(project) | (scores(project, options.texts) if options.texts else {}))
    print(f"| | {' | '.join(options.sets)} |\n|---|{'---|' * len(columns)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(str(column[row]) for column in columns)} |")


if __name__ == "__main__":
    main()
