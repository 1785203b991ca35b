"""The jobs of one experiment, from two of Google's public templates."""

from dataclasses import dataclass, field

from .dataflow import Dataflow, Json, Reply, Unsettled, state

BOUNDS = {
    "minNumWorkers": "min_num_workers",
    "maxNumWorkers": "max_num_workers",
    "workerUtilizationHint": "worker_utilization_hint",
}


@dataclass
class Probe:
    dataflow: Dataflow
    name: str
    job_ids: list[str] = field(default_factory=list)
    # What the emulator has to be told in labels, since it runs no pipeline.
    script: dict[str, str] = field(default_factory=dict)

    def _environment(self, labels: dict[str, str] | None, job_type: str, more: Json) -> Json:
        labels = labels or {"probe": "a"}
        if self.dataflow.is_emulated:
            labels |= {f"emulator-{key}": value for key, value in (self.script | {"type": job_type}).items()}
        return {"tempLocation": self.dataflow.folder("tmp"), "maxWorkers": 1, "additionalUserLabels": labels} | more

    def _note(self, reply: Reply) -> Reply:
        if "job" in reply.body:
            self.job_ids.append(reply.body["job"]["id"])
        return reply

    def stream(
        self, update: bool = False, labels: dict[str, str] | None = None, broken: bool = False, **environment: object
    ) -> Reply:
        parameters = self.dataflow.stream_parameters(self.name)
        if broken:
            # Without it the template's launcher fails.
            del parameters["numShards"]
        launch = {
            "jobName": self.name,
            "containerSpecGcsPath": self.dataflow.template("flex/Streaming_Data_Generator"),
            "parameters": parameters,
            "environment": self._environment(labels, "streaming", {"enableStreamingEngine": True, **environment}),
            "update": update,
        }
        return self._note(self.dataflow.launch("flexTemplates:launch", {"launchParameter": launch}))

    def batch(self, suffix: str = "-batch", **environment: object) -> Reply:
        text = "gs://dataflow-samples/shakespeare/kinglear.txt"
        launch = {
            "jobName": self.name + suffix,
            "parameters": {"inputFile": text, "output": self.dataflow.folder(self.name + suffix)},
            "environment": self._environment(None, "batch", dict(environment)),
        }
        return self._note(
            self.dataflow.launch("templates:launch", launch, gcsPath=self.dataflow.template("Word_Count"))
        )

    def running(self, launch: Reply) -> Json:
        """The first reply in which the launched job runs."""
        job = self.dataflow.watch(id_of(launch), "RUNNING")
        if state(job) != "RUNNING":
            raise Unsettled(f"the job {job['id']} ended {state(job)} before it was seen running")
        return job

    def scale(self, job_id: str, masks_all: bool = False, **bounds: float) -> Reply:
        mask = ",".join(f"runtime_updatable_params.{BOUNDS[name]}" for name in (BOUNDS if masks_all else bounds))
        return self.dataflow.call("PUT", f"jobs/{job_id}", {"runtimeUpdatableParams": bounds}, updateMask=mask)

    def maximum(self, job_id: str) -> object:
        return self.dataflow.get(job_id).get("runtimeUpdatableParams", {}).get("maxNumWorkers")


def accepted(reply: Reply) -> Json:
    if reply.status != 200:
        raise Unsettled(f"a call that the experiment needs was answered {reply.status}: {reply.message}")
    return reply.body


def id_of(launch: Reply) -> str:
    return str(accepted(launch)["job"]["id"])
