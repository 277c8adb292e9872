"""Executables in the cache, with all else that a process needs to start without a front end."""

from clarinet.session.store.executables import ExecutableStore
from clarinet.session.store.files import Files, has_room_for, is_executable
from clarinet.session.store.models import StoredModel, open_model

__all__ = ["ExecutableStore", "Files", "StoredModel", "has_room_for", "is_executable", "open_model"]
