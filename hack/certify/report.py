"""What to send back, with nothing in it that names the project."""

import json
import re
from pathlib import Path

from .dataflow import Dataflow, Json


def without_names(text: str, dataflow: Dataflow) -> str:
    text = re.sub(r"[-\w.+]+@[-\w.]+\.[a-z]+", "ACCOUNT", text)
    names = {dataflow.bucket: "BUCKET", dataflow.project: "PROJECT"}
    for name in sorted(names, key=len, reverse=True):
        text = text.replace(name, names[name])
    # Dataflow writes the project's number into the names of default buckets.
    return re.sub(r"(?<=[-/\" ])[0-9]{10,13}(?=[-/\" ])", "PROJECT_NUMBER", text)


def write(
    folder: Path, dataflow: Dataflow, switches: dict[str, Json], bucket: dict[str, str], steps: dict[str, str]
) -> str:
    """Returns the text of report.md."""
    service = "the emulator" if dataflow.is_emulated else "Google Cloud"
    lines = [f"# Dataflow's behaviour on {service}, in {dataflow.region}", ""]
    lines += ["A switch that is off means that the operator's assumption holds.", ""]
    lines += ["| Switch | Setting | Seen |", "|---|---|---|"]
    lines += [f"| `{name}` | {it['setting']} | {' '.join(it['seen'].split())} |" for name, it in switches.items()]
    lines += ["", "| The bucket's test | Result |", "|---|---|"]
    lines += [f"| {test} | {result} |" for test, result in bucket.items()]
    lines += ["", "| The operator's step | Result |", "|---|---|"]
    lines += [f"| {step} | {result} |" for step, result in steps.items()]
    results = {"service": service, "switches": switches, "bucket": bucket, "operator": steps}
    texts = {
        "report.md": "\n".join(lines),
        "report.json": json.dumps(results, indent=2),
        "replies.jsonl": "\n".join(json.dumps(reply) for reply in dataflow.replies),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(without_names(text, dataflow) + "\n")
    return (folder / "report.md").read_text()
