"""Action models: read STRIPS from YAML or PDDL, then verify, find and parallelise plans."""

from rolegraph._strips.model import ActionModel

__all__ = ["ActionModel"]
