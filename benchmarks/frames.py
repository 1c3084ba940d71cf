"""Times a DataFrame's way into a project and out again, and through `Labeller.label`, with no model's time in it.

python -m benchmarks.frames [ROWS]
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from verbicl_core import Labeller, Project
from verbicl_core.predictors.student.predictor import StudentPredictor
from verbicl_core.records import Answer, Prediction


class Constant(StudentPredictor):
    def predict(self, examples, context):
        for position, example in enumerate(examples):
            yield position, Prediction(example.id, "ok", Answer("good"), 0.5, by_student=True)


@contextmanager
def timed(step: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{step}: {time.process_time() - start:.1f} CPU seconds")


def main(rows: int) -> None:
    texts = [
        f"Guest {n} found the room clean, though breakfast came late and the lift was slow."
        for n in range(rows)
    ]
    frame = pd.DataFrame({"body": texts, "label": [("good", "bad")[n % 2] for n in range(rows)], "floor": 3})
    with TemporaryDirectory() as folder:
        project = Project.create(Path(folder, "frames.verbicl"), "classify")
        with timed("import_rows"):
            project.import_rows(frame)
        with timed("to_pandas"):
            project.to_pandas("corrected")
        with timed("to_pandas, lined up by text"):
            assert project.to_pandas("corrected", like=frame)["label"].equals(frame["label"])
        with timed("Labeller.label"):
            frame.join(Labeller(Constant(project.task.spec, (), None)).label(frame))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
