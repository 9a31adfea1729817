"""How side tables link to the main rows, directly or through each other."""

from harness.task.structure.links.graph import Link, SideFile, SideTables

__all__ = ["Link", "SideFile", "SideTables"]
