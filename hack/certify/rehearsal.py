"""The operator itself, on an API server of its own, through a launch, a scale, an update and a drain."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .dataflow import Dataflow, Json, Unsettled, state

ROOT = Path(__file__).resolve().parents[2]
STEPS = ("launch", "scale", "update", "drain")


def kubectl(env: dict[str, str], *args: str, text: str = "") -> str:
    return subprocess.check_output(["kubectl", *args], input=text, text=True, env=env, start_new_session=True)


@contextmanager
def running_operator(dataflow: Dataflow, binary: str) -> Iterator[tuple[dict[str, str], subprocess.Popen[bytes]]]:
    """Gives kubectl's environment and the operator. Processes have their own sessions, so that Ctrl-C is ours."""
    folder = tempfile.mkdtemp()
    env = os.environ | {"KUBECONFIG": f"{folder}/kubeconfig"}
    start = [str(ROOT / "hack/cluster.sh"), folder]
    with subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as cluster:
        if cluster.stdout is None or not cluster.stdout.readline():
            raise Unsettled("the API server did not start")
        kubectl(env, "apply", "--server-side", "-f", str(ROOT / "crds"))
        kubectl(env, "wait", "--for=condition=Established", "crd", "--all")
        flags = [f"--installation-id={dataflow.prefix}", f"--poll-interval={round(dataflow.poll * 2000)}ms"]
        flags += [f"--dataflow-endpoint={dataflow.endpoint}", "--listen=127.0.0.1:0", "--log-level=warn"]
        flags += ["--deletion-grace=1s", "--max-deletions=100"]
        flags += [f"--state-url={dataflow.folder('journal')}"]
        flags += ["--anonymous"] if dataflow.is_emulated else []
        run = [binary, "run", *flags]
        with subprocess.Popen(run, env=env, start_new_session=True) as operator:
            try:
                yield env, operator
            finally:
                # It waits for a launch that is under way, and records its job.
                operator.terminate()
                operator.wait()
                for item in json.loads(kubectl(env, "get", "dataflowjobs", "-o", "json"))["items"]:
                    status = item.get("status", {})
                    jobs = [status, status.get("newJob", {}), *status.get("history", [])]
                    dataflow.job_ids.update(job["jobID"] for job in jobs if "jobID" in job)


def rehearse(dataflow: Dataflow, binary: str, results: dict[str, str]) -> None:
    """Notes each step in `results`. It stops at the first that goes wrong."""
    name = f"{dataflow.prefix}-operator"
    spec: Json = {
        "project": dataflow.project,
        "region": dataflow.region,
        "type": "Streaming",
        "pipeline": {"flexTemplate": {"path": dataflow.template("flex/Streaming_Data_Generator")}},
        "parameters": dataflow.stream_parameters(name),
        "tempLocation": dataflow.folder("tmp"),
        "streaming": {"engine": True},
        "scaling": {"maxWorkers": 1},
    }
    manifest = {"apiVersion": "dataflow-operator.dev/v1alpha1", "kind": "DataflowJob", "metadata": {"name": name}}
    with running_operator(dataflow, binary) as (env, operator):

        def apply(change: Json, reason: str) -> Json:
            """The job as Dataflow shows it, once the object has that reason."""
            spec.update(change)
            kubectl(env, "apply", "-f", "-", text=json.dumps(manifest | {"spec": spec}))
            status: Json = {}

            def has_settled() -> bool:
                if operator.poll() is not None:
                    raise Unsettled(f"the operator exited with status {operator.returncode}")
                found = json.loads(kubectl(env, "get", "dataflowjob", name, "-o", "json"))
                status.update(found.get("status", {}))
                status.update({each["type"]: each for each in status.get("conditions", [])})
                is_stalled = status.get("Stalled", {}).get("status") == "True"
                is_current = status.get("observedGeneration") == found["metadata"]["generation"]
                return bool(is_current) and (is_stalled or status["Ready"]["reason"] == reason)

            if not dataflow.happens_within(dataflow.patience, has_settled) or status["Ready"]["reason"] != reason:
                raise Unsettled(f"the object is not {reason}: {status.get('Ready')}")
            return dataflow.get(status["jobID"])

        def note(step: str, is_right: bool, job: Json) -> None:
            if not is_right:
                raise Unsettled(f"the object has settled, but its job is {job.get('id')}, {state(job)}")
            results[step] = "passed"

        first = apply({}, "Running")
        note("launch", state(first) == "RUNNING", first)
        job = apply({"scaling": {"maxWorkers": 2}}, "Running")
        maximum = job.get("runtimeUpdatableParams", {}).get("maxNumWorkers")
        note("scale", (job["id"], maximum) == (first["id"], 2), job)
        job = apply({"parameters": spec["parameters"] | {"qps": "2"}}, "Running")
        note("update", state(job) == "RUNNING" and state(dataflow.watch(first["id"])) == "UPDATED", job)
        job = apply({"desiredState": "Stopped"}, "Stopped")
        note("drain", state(job) == "DRAINED", job)
