"""From format 1, in which keys were attributes' names and tuples were lists, to format 2.

Every name is written out here, since this must keep working whatever becomes of the classes.
"""

from typing import Any

import numpy as np

from ...operators.runtime.state import State

_DIGESTS = {
    "problem.params": "params",
    "the search space": "space",
    "problem.source": "objective",
    "a class that the objective uses": "objective_classes",
    "problem.path": "data",
    "an operator or a parameter": "operators",
    "a class that an operator uses": "operator_classes",
}
_GENERATION = ("members", "scores", "energies", "ranking", "pool", "children", "child_scores", "child_energies")
_CHAINS = ("states", "caches", "scores", "betas", "trial", "rng", "tally")
_PENALTY = 3  # its place among a ledger's values


def manifest(old: State) -> State:
    return old | {"digests": {_DIGESTS.get(name, name): digest for name, digest in old["digests"].items()}}


def sweep(old: State) -> State:
    return old | {"jobs": [_with_its_algorithm(job) | {"labels": manifest(job["labels"])} for job in old["jobs"]]}


def _with_its_algorithm(job: State) -> State:
    """A job that has not begun must get the default that it was labelled with, which was then the GA."""
    tree = job["tree"]
    if tree["problem"].get("kind") not in ("custom", "function") or job["labels"].get("algorithm") != "ga":
        return job
    return job | {"tree": tree | {"algorithm": {**tree.get("algorithm", {}), "name": "ga"}}}


def checkpoint(old: State) -> State:
    return {"state": old["state"] | {"search": _search(old["state"]["search"])}}


def _search(old: State) -> State:
    exchange, rules = old["exchange"], old["rules"]
    coordinators = [ladder or {} for ladder in exchange["ladders"]]
    exchange = {"rng": exchange["rng"], "penalty": exchange["penalty"], "coordinators": coordinators, "topology": {}}
    exchange |= {"constrained": False, "budget": None}
    rounds = [{"exchange": exchange, "metrics": old["metrics"], "next_epoch": old["epoch"]}]
    if "origin" in old["islands"][-1]:
        rounds.append({"began_at": old["polish_from"], "ended_at": old["polished_at"]})
    names = {"mark": "last_gain", "marked_epoch": "last_gain_epoch", "counted": "evaluations"}
    names |= {"busy_proposals": "proposals", "settled": "converged"}
    rules = rules | {"ahead": [0] * len(old["islands"])}
    return {
        "islands": [_island(island) for island in old["islands"]],
        "rounds": rounds,
        "round": int(old["polishing"]),
        "rules": {names.get(name, name): value for name, value in rules.items()},
        "before": _progress(old["before"]),
        "progress": _progress(old["standing"]),
        "best": _solution(old["best"]),
        "found_by": None,
        "front": None,
        "counts": old["counts"],
    }


def _progress(old: State) -> State:
    return {"causes": {}, "found_by": None, "front": None} | old | {"best": _solution(old["best"])}


def _solution(old: list[Any]) -> State:
    return dict(zip(("violation", "energy", "genes"), old, strict=True)) | {"parts": None}


def _island(old: State) -> State:
    shared = {name: old[name] for name in ("rng", "epoch", "emigrants", "admitted")}
    shared |= dict(zip(("best", "values", "counts"), old["ledger"], strict=True))
    shared |= {"values": np.append(shared["values"], 0.0), "quota": None}
    shared["evaluator"] = old["scorer"] | {"causes": {}, "calls": 0, "layout": [None, False, False]}
    shared["evaluator"] |= {"best": [np.inf, np.inf], "best_parts": None}
    return shared | (_population(old) if "brood" in old else _replicas(old) if "chains" in old else _polish(old))


def _population(old: State) -> State:
    strategy = dict(zip(_GENERATION, old["brood"], strict=True))
    strategy |= {name: old[name] for name in ("spread", "bred", "starting", "restarts", "stalled", "leaving")}
    strategy |= {"generations": old["generation"], "told": old["scored"], "side_search": _descent(old.get("descent"))}
    (chosen, fresh), stages = old["breeder"]["marks"], old["breeder"]["stages"]
    strategy["breeder"] = {name: old["breeder"][name] for name in ("shares", "rates")} | {
        "chosen": chosen,
        "fresh": fresh,
        "selection": {},
        "stages": [[{"operator": {}} | operator for operator in stage] for stage in stages],
    }
    strategy["survival"] = dict(zip(("edge_table", "edge_terms"), old["survival"].get("counts", ()), strict=False))
    waiting, batch = slice(old["scored"], old["bred"]), None
    if old["scored"] < old["bred"]:
        batch = {
            "genes": strategy["children"][waiting],
            "scores": strategy["child_scores"][waiting],
            "fresh": fresh[waiting],
        }
    return _asked_and_told(strategy, batch)


def _asked_and_told(strategy: State, batch: State | None) -> State:
    return {
        "strategy": strategy,
        "batch": batch,
        "scored": 0,
        "proposals": 0,
        "samples": np.zeros((0, 2)),
        "held": None,
    }


def _descent(old: State | None) -> State:
    if not old:
        return {}
    return old | _walkers(old) | {"energy_before": old["before"]}


def _replicas(old: State) -> State:
    own = {name: value for name, value in old.items() if name not in ("ledger", "scorer")}
    return own | _walkers(old) | {"accepted": old["taken"], "restarted": False, "schedule": {}}


def _walkers(old: State) -> State:
    steppers = [{"memories": stepper["memories"], "operators": {}} for stepper in old["steppers"]]
    return dict(zip(_CHAINS, old["chains"], strict=True)) | {"steppers": steppers}


def _polish(old: State) -> State:
    energies = old["scores"][:, 0] + old["ledger"][1][_PENALTY] * old["scores"][:, 1]
    answers = old["answers"] if old["active"] else None
    return _asked_and_told(
        {"origin": old["origin"], "energies": energies, "told": old["scored"], "answers": answers}, None
    )
