"""The tags by which runs are found again in MLflow."""

RUN_ID, SWEEP_ID, FOLDER = "islands.id", "islands.sweep_id", "islands.folder"
UPLOADED = "islands.uploaded"  # set last, so a run that has it is whole
SUMMARY_OF, CONTENT, ORDER = "islands.summary_of", "islands.content", "islands.order"


def member_tag(identity: str) -> str:
    """A run can be in several groups, such as a sweep and a copy of it."""
    return f"islands.in.{identity}"
