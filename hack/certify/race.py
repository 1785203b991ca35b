"""What the journal assumes of Cloud Storage: of two writers of one name exactly one wins, and that shows at once."""

import threading
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .dataflow import Dataflow, Unsettled

ROUNDS = 20
TRIES = 5
WRITERS = (0, 1)


def objects(dataflow: Dataflow) -> str:
    return f"storage/v1/b/{urllib.parse.quote(dataflow.bucket, safe='')}/o"


def create(dataflow: Dataflow, name: str, start: threading.Barrier, writer: int) -> int:
    """The HTTP status. Google may answer the second write of a name within a second with 429, which has no effect."""
    query = {"uploadType": "media", "ifGenerationMatch": "0", "name": name}
    start.wait()
    for _ in range(TRIES):
        status = dataflow.call_storage("POST", f"upload/{objects(dataflow)}", {"writer": writer}, **query).status
        if status != 429:
            break
        time.sleep(dataflow.poll)
    return status


def race_writers(dataflow: Dataflow) -> None:
    """Raises Unsettled at the first round that goes wrong."""
    folder = f"{dataflow.prefix}/race/"
    # The names count down as the journal's do, so the newest is the first in a list.
    for number in range(ROUNDS, 0, -1):
        if dataflow.interrupted.is_set():
            raise Unsettled("interrupted")
        name = f"{folder}{number:02}.json"
        with ThreadPoolExecutor(len(WRITERS)) as pool:
            statuses = list(pool.map(partial(create, dataflow, name, threading.Barrier(len(WRITERS))), WRITERS))
        if sorted(statuses) != [200, 412]:
            raise Unsettled(f"two writers of {name} were answered {statuses}, and not 200 and 412")
        path = f"{objects(dataflow)}/{urllib.parse.quote(name, safe='')}"
        if dataflow.call_storage("GET", path, None, alt="media").body != {"writer": statuses.index(200)}:
            raise Unsettled(f"{name} does not hold what its winner wrote")
        listed = dataflow.call_storage("GET", objects(dataflow), None, prefix=folder, maxResults="1").body
        if [item["name"] for item in listed.get("items", [])] != [name]:
            raise Unsettled(f"{name} was not first in the list right after it was written")
