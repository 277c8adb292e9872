"""The tool `run_folder`."""

from clarinet.tools.folders.run import FolderRun, run_folder

__all__ = ["FolderRun", "run_folder"]
