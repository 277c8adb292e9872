"""Execution providers. There is one that matters, whichever are named."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clarinet.compat.onnxruntime.errors import invalid

OURS, CPU = "ClarinetExecutionProvider", "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions = Sequence[Mapping[str, Any]] | None


def get_available_providers() -> list[str]:
    """The CPU's is listed because much code insists on it."""
    return [OURS, CPU]


def options_by_provider(providers: Providers, listed: ProviderOptions) -> dict[str, dict[str, Any]]:
    named = [providers] if isinstance(providers, str) else providers or ()
    if listed and len(listed) != len(named):
        raise invalid("provider_options needs one dict for each of providers", ValueError)

    def pairs() -> Iterator[tuple[str, Mapping[str, Any]]]:
        for index, x in enumerate(named):
            yield (x, listed[index] if listed else {}) if isinstance(x, str) else x

    return {name: dict(options) for name, options in pairs()}


def session_keywords(providers: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Programs give a `device_id` to whichever provider comes first."""
    return {key: x for key, x in providers.get(OURS, {}).items() if key != "device_id"}
