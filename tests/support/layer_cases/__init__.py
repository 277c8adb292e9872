"""A case and an oracle for every call in docs/layers.md. Importing a module adds its cases."""
