"""What it took to write the notes that a run used."""

from dataclasses import dataclass, field, replace
from itertools import product

from sqlite_utils import Database

from verbicl_core.models import Reply, is_cached
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.note_writing import note_request
from verbicl_core.records import ModelSettings, Usage, from_json
from verbicl_core.store import notes, replies, runs
from verbicl_core.workflow.noting import cases_for
from verbicl_core.workflow.project import Project, read_settings


@dataclass
class _Bill:
    """A reply store that adds up what the replies found in it took. Nothing is ever bought through it."""

    db: Database
    usages: dict[str, Usage] = field(default_factory=dict)

    def get(self, key: str) -> Reply | None:
        if not (stored := replies.get(self.db, key)):
            return None
        reply = from_json(Reply, stored)
        self.usages[key] = reply.usage
        return reply

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        raise NotImplementedError("a bill only reads")


def cost_of_notes(project: Project, labeller: Labeller) -> Usage:
    """The leave-one-out passes behind the Labeller's notes and the writer's replies, rejected ones included.

    A note records only its writer's name, so the replies are looked up under each known model of that name.
    If one is not found, the cost is unknown.
    """
    used = {hint.note_id for each in labeller.demonstrations for hint in each.hints}
    total, traced = Usage(), set()
    with project.read() as db:
        settings, bill = read_settings(db), _Bill(db)
        written = [n for n in notes.listed(db, retired=True) if n.id in used and n.origin != "person"]
        for run_id in sorted({note.run_id for note in written if note.run_id}):
            critic = from_json(Labeller, runs.labeller(db, run_id))
            predicted = {example.id: prediction for example, prediction in runs.predictions(db, run_id)}
            total += sum((prediction.usage for prediction in predicted.values()), Usage())
            known = [model for model in (critic.model, settings.model, settings.writer) if model]
            writers = {
                writer
                for name, model in product({note.writer for note in written}, known)
                for writer in (
                    replace(model, name=name),
                    ModelSettings(name, model.base_url),
                    ModelSettings(name),
                )
            }
            cases = [*cases_for(critic, predicted), *cases_for(critic, predicted, label_free=True)]
            for case, writer in product(cases, writers):
                if is_cached(writer, note_request(critic.task, case, writer), bill):
                    traced.add((run_id, case.example.id, writer.name))
    total += sum(bill.usages.values(), Usage())
    complete = all((note.run_id, note.example.id, note.writer) in traced for note in written)
    return total if complete else replace(total, cost=None)
