"""Adds the compiled templates to a wheel."""

import runpy
import shutil

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PrecompilingHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version != "editable":  # Its templates are about to change.
            script = f"{self.root}/src/clarinet/kernels/codegen/templates.py"
            runpy.run_path(script, run_name="__main__")
            build_data["artifacts"].append("src/clarinet/kernels/precompiled/*.py")

    def finalize(self, version, build_data, artifact_path):
        shutil.rmtree(f"{self.root}/src/clarinet/kernels/precompiled", ignore_errors=True)
