"""Asks first, tries the bucket, the experiments and the operator, and stops every job that it made however that ends."""

import argparse
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import report
from .dataflow import GOOGLE, Dataflow, Json, Unsettled
from .experiments import EXPERIMENTS
from .probe import Probe
from .race import race_writers
from .rehearsal import ROOT, STEPS, rehearse

# Each has up to four jobs, and a project may run 25.
EXPERIMENTS_AT_ONCE = 4
NOTICE = """\
This starts about 30 Dataflow jobs in {project} ({region}), each on one to three workers for 5 to 20 minutes.
They are Google's Word_Count and Streaming_Data_Generator templates, named {prefix}-..., and they write to
gs://{bucket}/{prefix}/, which you can delete afterwards. It takes about an hour. We estimate 2 to 5 US dollars.
Every job is stopped at the end, also after Ctrl-C.
"""


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="certify", description=__doc__)
    parser.add_argument("--project", required=True)
    parser.add_argument("--bucket", required=True)
    parser.add_argument("--region", default="us-central1")
    parser.add_argument("--operator", default=str(ROOT / "target/debug/dataflow-operator"), help="the binary")
    parser.add_argument("--out", type=Path, default=ROOT / "target/certify")
    parser.add_argument("--only", choices=["bucket", "experiments", "operator"])
    parser.add_argument("--endpoint", default=GOOGLE, help="an emulator, which gets no credentials")
    parser.add_argument("--poll", type=float, default=2, help="seconds between two looks at a job")
    parser.add_argument("--grace", type=float, default=300, help="the operator's --launch-grace, in seconds")
    parser.add_argument("--patience", type=float, default=1200, help="seconds that a job may take to get anywhere")
    args = parser.parse_args()
    args.bucket = args.bucket.removeprefix("gs://").rstrip("/")
    if not args.project or not args.bucket:
        parser.error("name both: make certify PROJECT=my-project BUCKET=my-bucket")
    return args


def try_switch(dataflow: Dataflow, switch: str) -> Json:
    probe = Probe(dataflow, f"{dataflow.prefix}-{switch}")
    try:
        holds, seen = EXPERIMENTS[switch](probe)
        result = {"setting": "off" if holds else "on", "seen": seen}
    except (Unsettled, KeyError, ValueError) as error:
        result = {"setting": "unsettled", "seen": str(error)}
    for job_id in probe.job_ids:
        dataflow.request_state(job_id, "CANCELLED")
    print(f"{switch}: {result['setting']}", flush=True)
    return result


def try_bucket(dataflow: Dataflow) -> dict[str, str]:
    try:
        race_writers(dataflow)
    except Unsettled as error:
        return {"race": f"failed: {error}"}
    return {"race": "passed"}


def try_operator(dataflow: Dataflow, binary: str) -> dict[str, str]:
    results: dict[str, str] = {}
    try:
        if not dataflow.interrupted.is_set():
            rehearse(dataflow, binary, results)
    except (Unsettled, OSError, subprocess.CalledProcessError) as error:
        results[STEPS[min(len(results), len(STEPS) - 1)]] = f"failed: {error}"
    return {step: results.get(step, "not tried") for step in STEPS}


def main() -> int:
    args = arguments()
    dataflow = Dataflow(args.project, args.region, args.bucket, args.endpoint, args.poll, args.grace, args.patience)
    print(NOTICE.format_map(vars(dataflow)) + "Type yes to start: ", end="", flush=True)
    if sys.stdin.readline().strip() != "yes":
        print("Nothing was started.")
        return 2
    check = dataflow.call("GET", "jobs", None, pageSize="1")
    if check.status != 200:
        print(f"Nothing was started, as the project's jobs cannot be listed: {check.message}", file=sys.stderr)
        return 2
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: dataflow.interrupted.set())
    switches: dict[str, Json] = {}
    bucket: dict[str, str] = {}
    steps: dict[str, str] = {}
    try:
        if args.only in (None, "bucket"):
            bucket = try_bucket(dataflow)
        if args.only in (None, "experiments"):
            with ThreadPoolExecutor(EXPERIMENTS_AT_ONCE) as pool:
                results = pool.map(lambda switch: try_switch(dataflow, switch), EXPERIMENTS)
                switches = dict(zip(EXPERIMENTS, results, strict=True))
        if args.only in (None, "operator"):
            steps = try_operator(dataflow, args.operator)
    finally:
        left = dataflow.cancel_everything()
        if left:
            print(f"These jobs would not stop. Cancel them in the console: {', '.join(left)}", file=sys.stderr)
    print(report.write(args.out, dataflow, switches, bucket, steps))
    print(f"The report and the replies are in {args.out}.")
    if dataflow.interrupted.is_set():
        return 130
    return int(bool(left) or any(result != "passed" for result in (bucket | steps).values()))


sys.exit(main())
