"""An experiment for each assumption in docs/emulator.md but the seventh. Each says whether it holds, and what it saw."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from .dataflow import ENDED, Reply, Unsettled, state
from .probe import Probe, accepted, id_of

Result = tuple[bool, str]
DEFAULT_MAXIMUM = 100


def lists_show_new_jobs(probe: Probe) -> Result:
    dataflow, probe.script = probe.dataflow, {"duration": "never"}
    jobs = {id_of(probe.stream()): probe.name, id_of(probe.batch()): probe.name + "-batch"}

    def is_listed(job_id: str, **query: str) -> bool:
        return any(job["id"] == job_id for job in dataflow.listed(**query))

    def all_show() -> bool:
        return all(
            is_listed(id_, filter="ALL", name=name) and is_listed(id_, filter="ACTIVE") for id_, name in jobs.items()
        )

    holds = dataflow.happens_within(dataflow.grace, all_show)
    return holds, f"both jobs were {'' if holds else 'not '}in both lists within {dataflow.grace:g} s"


def name_lists_ended_jobs(probe: Probe) -> Result:
    dataflow = probe.dataflow
    first, longer, second = (dataflow.watch(id_of(probe.batch(suffix)))["id"] for suffix in ("", "-2", ""))
    if not dataflow.happens_within(dataflow.patience, lambda: second in {job["id"] for job in dataflow.listed()}):
        raise Unsettled("the jobs showed in no list")
    named = {job["id"] for job in dataflow.listed(filter="ALL", name=probe.name, pageSize="1")}
    count = len(named & {first, second})
    return count == 2, f"the list had {count} of 2 ended namesakes, and {'a' if longer in named else 'no'} longer name"


def active_name_is_taken(probe: Probe) -> Result:
    dataflow, probe.script = probe.dataflow, {"duration": "never"}
    statuses = []
    launches: list[Callable[[], Reply]] = [probe.stream, probe.batch]
    for launch in launches:
        first = launch()
        job_id = id_of(first)
        for moment in ("starting", "running", "cancelling"):
            if moment == "running":
                probe.running(first)
            elif moment == "cancelling":
                accepted(dataflow.request_state(job_id, "CANCELLED"))
            again = launch()
            if state(dataflow.get(job_id)) in ENDED:
                break
            if again.status != 409 and id_of(again) != job_id:
                return False, f"a second job started while the first was {moment}"
            statuses.append(again.status)
    return True, f"the repeated launches were answered {statuses}"


def labels_show_when_running(probe: Probe) -> Result:
    holds = "probe" in probe.running(probe.stream()).get("labels", {})
    return holds, f"the first RUNNING reply had {'the' if holds else 'no'} label"


def early_ends_show_nothing(probe: Probe) -> Result:
    dataflow, probe.script = probe.dataflow, {"fail": "launcher"}
    failed = dataflow.watch(id_of(probe.stream(broken=True)), "RUNNING")
    if state(failed) != "FAILED":
        raise Unsettled("the launcher did not fail")
    dataflow.call("GET", f"jobs/{failed['id']}/messages")
    probe.script = {"queue": "5s"}
    queued = id_of(probe.stream())
    was_cancelled = dataflow.request_state(queued, "CANCELLED").status == 200
    jobs = [failed, dataflow.watch(queued, "RUNNING")] if was_cancelled else [failed]
    shown = {state(job): ("probe" in job.get("labels", {}), "type" in job) for job in jobs if state(job) in ENDED}
    return not any(map(any, shown.values())), f"labels and type showed as {shown}"


def early_stops_count(probe: Probe) -> Result:
    dataflow, probe.script = probe.dataflow, {"queue": "5s"}
    answers = {}
    for wanted in ("DRAINED", "CANCELLED"):
        probe.name += f"-{wanted.lower()}"
        job_id = id_of(probe.stream())
        reply = dataflow.request_state(job_id, wanted)
        answers[wanted] = reply.status
        if reply.status == 200:
            dataflow.watch(job_id, "RUNNING", "DRAINING", "CANCELLING")
            if not dataflow.happens_within(dataflow.grace, partial(has_left_running, probe, job_id)):
                return False, f"the request for {wanted} was accepted, and the job ran on"
        elif reply.status != 400 or (wanted == "CANCELLED" and "not yet ready" not in reply.message):
            return False, f"the request for {wanted} was answered {reply.status}: {reply.message}"
    return True, f"the requests were answered {answers}"


def has_left_running(probe: Probe, job_id: str) -> bool:
    return state(probe.dataflow.get(job_id)) in {"DRAINING", "CANCELLING", *ENDED}


def replacements_name_each_other(probe: Probe) -> Result:
    dataflow = probe.dataflow
    old = probe.running(probe.stream())["id"]
    new = probe.running(probe.stream(update=True))["id"]

    def are_named() -> bool:
        return bool(dataflow.get(old).get("replacedByJobId") == new and dataflow.get(new).get("replaceJobId") == old)

    holds = dataflow.happens_within(dataflow.grace, are_named)
    return holds, f"the jobs did {'' if holds else 'not '}name each other within {dataflow.grace:g} s"


def replacement_has_own_labels(probe: Probe) -> Result:
    dataflow = probe.dataflow
    probe.running(probe.stream(labels={"probe": "a", "old": "yes"}))
    new = probe.running(probe.stream(update=True, labels={"probe": "b"}))["id"]
    if not dataflow.happens_within(dataflow.patience, lambda: "probe" in dataflow.get(new).get("labels", {})):
        raise Unsettled("the replacement showed no labels")
    labels = {key: value for key, value in dataflow.get(new)["labels"].items() if key in ("probe", "old")}
    return labels == {"probe": "b"}, f"the replacement had {labels}"


def absent_bound_returns_to_launch(probe: Probe) -> Result:
    job_id = probe.running(probe.stream())["id"]
    if probe.maximum(job_id) == DEFAULT_MAXIMUM:
        raise Unsettled("the job does not show the maximum of its launch, so that cannot be told from the default")
    accepted(probe.scale(job_id, minNumWorkers=2, maxNumWorkers=3))
    reply = probe.scale(job_id, masks_all=True, workerUtilizationHint=0.5)
    maximum = probe.maximum(job_id)
    return reply.status == 200 and maximum in (1, None), f"the call got {reply.status}, and the maximum was {maximum}"


def inherited_bounds_win(probe: Probe) -> Result:
    old = probe.running(probe.stream())["id"]
    at_launch = probe.maximum(old)
    accepted(probe.scale(old, maxNumWorkers=3))
    after = probe.maximum(probe.running(probe.stream(update=True, maxWorkers=2))["id"])
    return (at_launch, after) == (1, 3), f"a launch with 1 showed {at_launch}; set to 3 and updated with 2, {after}"


def scaling_needs_engine(probe: Probe) -> Result:
    launch = probe.stream(enableStreamingEngine=False, additionalExperiments=["disable_streaming_engine"])
    job_id = probe.running(launch)["id"]
    reply = probe.scale(job_id, maxNumWorkers=2)
    return reply.status == 400, f"the call got {reply.status}, and the maximum was {probe.maximum(job_id)}"


def draining_job_ends_updated(probe: Probe) -> Result:
    dataflow, probe.script = probe.dataflow, {"drain": "never"}
    old = probe.running(probe.stream())["id"]
    accepted(dataflow.request_state(old, "DRAINED"))
    # If the drain ends first, the replacement fails, and nothing is settled.
    probe.running(probe.stream(update=True))
    end = state(dataflow.watch(old))
    return end == "UPDATED", f"the draining job ended {end}"


def whole_seconds(timestamp: str) -> datetime:
    """Before Python 3.11, neither a Z nor any fraction of a second can be read."""
    return datetime.fromisoformat(timestamp[:19])


def max_runtime_is_honoured(probe: Probe) -> Result:
    limit = 2 if probe.dataflow.is_emulated else 60
    probe.script = {"duration": f"{limit * 3}s"}
    launch = probe.batch(additionalExperiments=[f"max_workflow_runtime_walltime_seconds={limit}"])
    job = probe.dataflow.watch(id_of(launch))
    probe.dataflow.call("GET", f"jobs/{job['id']}/messages")
    took = (whole_seconds(job["currentStateTime"]) - whole_seconds(job["createTime"])).total_seconds()
    if took < limit:
        raise Unsettled(f"the job ended {state(job)} before its limit")
    return state(job) in ("CANCELLED", "FAILED"), f"with a limit of {limit} s, it ended {state(job)} after {took:.0f} s"


# By the name of the emulator's switch.
EXPERIMENTS: dict[str, Callable[[Probe], Result]] = {
    "slow-lists": lists_show_new_jobs,
    "name-omits-ended": name_lists_ended_jobs,
    "duplicate-names": active_name_is_taken,
    "late-labels": labels_show_when_running,
    "labelled-failures": early_ends_show_nothing,
    "dropped-stops": early_stops_count,
    "no-successor-ids": replacements_name_each_other,
    "inherited-labels": replacement_has_own_labels,
    "mask-resets-to-default": absent_bound_returns_to_launch,
    "launch-bounds-win": inherited_bounds_win,
    "silent-scaling": scaling_needs_engine,
    "drained-when-replaced": draining_job_ends_updated,
    "max-runtime-ignored": max_runtime_is_honoured,
}
