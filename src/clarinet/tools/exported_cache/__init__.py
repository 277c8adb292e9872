"""The tools `export_cache` and `import_cache`."""

from clarinet.tools.exported_cache.transfer import CacheTransfer, export_cache, import_cache

__all__ = ["CacheTransfer", "export_cache", "import_cache"]
