"""Reading stored settings so that they mean today what they meant when they were written."""

import json
from typing import Any

from ..config.tree import Tree

FIRST_RELEASE = "0.1.0"


def migrated(tree: Tree, version: str) -> Tree:
    problem = tree["problem"]
    if version == FIRST_RELEASE and problem["kind"] == "features" and problem.get("path"):
        problem = {"index": False, "names": "last"} | problem
    if version == FIRST_RELEASE and problem["kind"] == "custom":
        problem = {"true_is_broken": True} | problem
    return tree | {"problem": problem}


def as_begun(tree: Tree, manifest: dict[str, Any]) -> Tree:
    """A run's settings, in the form that its digests were taken from."""
    if "sweep" in manifest:  # its jobs share one problem, built from sorted settings
        tree = tree | {"problem": json.loads(json.dumps(tree["problem"], sort_keys=True))}
    return migrated(tree, manifest["versions"]["islands"])
