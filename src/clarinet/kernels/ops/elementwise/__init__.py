"""Maps and lookups."""
