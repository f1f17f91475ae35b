"""One short call to a loopback server, for the tests of a protocol's own traps."""

import json
from pathlib import Path

import duplex_sim


def short_call(folder, server, options="", length_s=1.0, prompt="Be brief.", **settings):
    """The user is silent. Returns the case, its log's entries by type, and what the adapter recorded."""
    scenario = folder / "call.yaml"
    scenario.write_text(f"cases: [{{id: call, prompt: '{prompt}', user: [pause: {length_s}]}}]")
    spec = f"{server.spec},{options}"
    (case,) = duplex_sim.run(scenario, spec, out=folder / "run", **settings).cases
    log = {}
    for entry in map(json.loads, (Path(case.path) / "events.jsonl").read_text().splitlines()):
        log.setdefault(entry["type"], []).append(entry)
    return case, log, json.loads((Path(case.path) / "manifest.json").read_text())["agent"]["details"]
