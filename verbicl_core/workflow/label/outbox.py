"""The server's side of a browser's outbox. It applies the queued actions, and says what became of each."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from verbicl_core.errors import UserError
from verbicl_core.records import Json
from verbicl_core.store.database import StorageError

Action = dict[str, Json]


@dataclass
class Receipts:
    """What became of the actions, by key. One that is neither `confirmed` nor `refused` will be sent again."""

    confirmed: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    fault: str = ""


def apply_actions(actions: Iterable[Action], apply: Callable[[Action], object], before: Receipts) -> Receipts:
    """Applies, in order, the actions that `before` does not name. An error of the project file stops it."""
    receipts = Receipts()
    for action in actions:
        key = action["key"]
        if key in before.refused:
            receipts.refused[key] = before.refused[key]
            continue
        try:
            if key not in before.confirmed:
                apply(action)
            receipts.confirmed.append(key)
        except StorageError as error:
            receipts.fault = str(error)
            break
        except UserError as error:
            receipts.refused[key] = str(error)
        except Exception:
            # Left in the outbox, it would hold up every later action for ever.
            logging.getLogger(__name__).exception("An action could not be applied")
            receipts.refused[key] = "Something went wrong in Verb-ICL. The details are in the server's log."
    return receipts
