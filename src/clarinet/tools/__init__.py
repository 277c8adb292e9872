"""Looking inside a model, shipping its kernels, and running it on a folder of files.

A `model` here is a `Session` or anything that one is made from, and `options` are the keywords of
`Session`. A tool works on a copy of its own. Inputs that `feed` lacks get seeded values.

Each tool has a module or a package. They share `engines`, `files`, `formats`, `outputs`,
`recording`, `reports` and `seeded`.
"""

from clarinet.tools.caches import CacheSummary, cache_summary, clear_cache
from clarinet.tools.comparison import Comparison, compare
from clarinet.tools.device_benchmark import DeviceBenchmark, benchmark_device
from clarinet.tools.exported_cache import CacheTransfer, export_cache, import_cache
from clarinet.tools.folders import FolderRun, run_folder
from clarinet.tools.inspection import Inspection, inspect
from clarinet.tools.profiling import Profile, profile

__all__ = [
    "CacheSummary",
    "CacheTransfer",
    "Comparison",
    "DeviceBenchmark",
    "FolderRun",
    "Inspection",
    "Profile",
    "benchmark_device",
    "cache_summary",
    "clear_cache",
    "compare",
    "export_cache",
    "import_cache",
    "inspect",
    "profile",
    "run_folder",
]
