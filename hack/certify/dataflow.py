"""Calls to Dataflow and Cloud Storage, each of which is recorded, and the jobs that they start."""

import http.client
import json
import secrets
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

GOOGLE = "https://dataflow.googleapis.com"
GOOGLE_STORAGE = "https://storage.googleapis.com"
ENDED = {"DONE", "FAILED", "CANCELLED", "DRAINED", "UPDATED"}
TOKEN_SECONDS = 600
# A list has the newest jobs first, and a busy project has thousands.
MOST_PAGES = 10


class Unsettled(Exception):
    """An experiment could not be brought to the point at which it shows anything."""


@dataclass
class Reply:
    status: int
    body: Json

    @property
    def message(self) -> str:
        return str(self.body.get("error", {}).get("message", ""))


def state(job: Json) -> str:
    return str(job.get("currentState", "")).removeprefix("JOB_STATE_")


@dataclass
class Dataflow:
    project: str
    region: str
    bucket: str
    endpoint: str
    poll: float
    # How long the operator waits for a job to show, and how long a job may take to get anywhere.
    grace: float
    patience: float
    prefix: str = field(default_factory=lambda: f"dfo-certify-{secrets.token_hex(3)}")
    job_ids: set[str] = field(default_factory=set)
    replies: list[Json] = field(default_factory=list)
    interrupted: threading.Event = field(default_factory=threading.Event)
    _token: tuple[str, float] = ("", 0.0)

    @property
    def is_emulated(self) -> bool:
        return self.endpoint != GOOGLE

    def template(self, name: str) -> str:
        return f"gs://dataflow-templates-{self.region}/latest/{name}"

    def folder(self, name: str) -> str:
        return f"gs://{self.bucket}/{self.prefix}/{name}"

    def stream_parameters(self, name: str) -> dict[str, str]:
        output = self.folder(name) + "/"
        return {
            "schemaTemplate": "GAME_EVENT",
            "qps": "1",
            "sinkType": "GCS",
            "outputDirectory": output,
            "numShards": "1",
        }

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json"}
        if self.is_emulated:
            return headers
        if self._token[1] < time.time():
            command = ["gcloud", "auth", "print-access-token"]
            token = subprocess.check_output(command, text=True, start_new_session=True)
            self._token = (token.strip(), time.time() + TOKEN_SECONDS)
        return headers | {"Authorization": f"Bearer {self._token[0]}"}

    def call(self, method: str, path: str, body: Json | None = None, **query: str) -> Reply:
        place = "/".join(urllib.parse.quote(part, safe=":") for part in (self.project, "locations", self.region))
        return self._send(method, f"{self.endpoint}/v1b3/projects/{place}", path, body, query)

    def call_storage(self, method: str, path: str, body: Json | None = None, **query: str) -> Reply:
        return self._send(method, self.endpoint if self.is_emulated else GOOGLE_STORAGE, path, body, query)

    def _send(self, method: str, base: str, path: str, body: Json | None, query: dict[str, str]) -> Reply:
        """The status is 0 if no reply came."""
        url = f"{base}/{path}?{urllib.parse.urlencode(query)}"
        data = None if body is None else json.dumps(body).encode()
        try:
            request = urllib.request.Request(url, data, self._headers(), method=method)
            try:
                response = urllib.request.urlopen(request, timeout=120)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                reply = Reply(response.status, json.load(response))
        except (OSError, ValueError, http.client.HTTPException, subprocess.SubprocessError) as error:
            reply = Reply(0, {"error": {"message": str(error)}})
        call = {"time": time.time(), "method": method, "path": path, "query": query, "request": body}
        self.replies.append(call | {"status": reply.status, "reply": reply.body})
        return reply

    def launch(self, path: str, body: Json, **query: str) -> Reply:
        if self.interrupted.is_set():
            raise Unsettled("interrupted")
        reply = self.call("POST", path, body, **query)
        if "job" in reply.body:
            self.job_ids.add(reply.body["job"]["id"])
        return reply

    def get(self, job_id: str) -> Json:
        return self.call("GET", f"jobs/{job_id}", view="JOB_VIEW_DESCRIPTION").body

    def listed(self, **query: str) -> list[Json]:
        jobs: list[Json] = []
        for _ in range(MOST_PAGES):
            reply = self.call("GET", "jobs", None, **query)
            if reply.status != 200:
                raise Unsettled(f"a list failed: {reply.message}")
            jobs += reply.body.get("jobs", [])
            if not reply.body.get("nextPageToken"):
                break
            query["pageToken"] = reply.body["nextPageToken"]
        return jobs

    def request_state(self, job_id: str, wanted: str) -> Reply:
        return self.call("PUT", f"jobs/{job_id}", {"requestedState": f"JOB_STATE_{wanted}"})

    def happens_within(self, seconds: float, has_happened: Callable[[], object]) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            is_last_look = time.monotonic() > deadline
            if has_happened():
                return True
            if is_last_look:
                return False
            if self.interrupted.wait(self.poll):
                raise Unsettled("interrupted")

    def watch(self, job_id: str, *states: str) -> Json:
        """The first reply in which the job has one of the states, or has ended."""
        seen: list[Json] = []

        def is_there() -> bool:
            seen.append(self.get(job_id))
            return state(seen[-1]) in {*states, *ENDED}

        if not self.happens_within(self.patience, is_there):
            raise Unsettled(f"the job {job_id} stayed {state(seen[-1])}")
        return seen[-1]

    def cancel_everything(self) -> list[str]:
        """Returns the ids of the jobs that would not end."""
        deadline = time.monotonic() + self.patience
        # The job of a launch that got no clear answer may show only later.
        launches = [call for call in self.replies if call["path"].endswith(":launch")]
        is_in_doubt = any(call["status"] == 0 or call["status"] >= 500 for call in launches)
        earliest_end = time.monotonic() + (self.grace if is_in_doubt else 0)
        ended: set[str] = set()
        while True:
            try:
                active = self.listed(filter="ACTIVE")
                self.job_ids.update(job["id"] for job in active if job["name"].startswith(self.prefix))
            except Unsettled as error:
                print(error)
            for job_id in self.job_ids - ended:
                now = state(self.get(job_id))
                if now in ENDED:
                    ended.add(job_id)
                elif now != "CANCELLING":
                    self.request_state(job_id, "CANCELLED")
            if (self.job_ids == ended and time.monotonic() >= earliest_end) or time.monotonic() > deadline:
                return sorted(self.job_ids - ended)
            time.sleep(self.poll)
