"""Tuning files. Every later version of Clarinet has to read those that this one writes."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from clarinet.cache import cache_directory, locked, write_whole
from clarinet.errors import InputError

Level: TypeAlias = Literal["none", "rapid", "normal", "exhaustive"]

FORMAT, VERSION = "clarinet-tuning", 1


class Result(TypedDict):
    """Only `level` and `decisions` are read back. The rest is for people."""

    unit: str
    level: str
    decisions: dict[str, str]
    microseconds: dict[str, float]


def cached_file() -> Path:
    return cache_directory() / "tuning.json"


def thoroughness(level: str) -> int:
    levels = get_args(Level)
    return levels.index(level) if level in levels else 0


class TuningFile:
    """One device's part of a file. The other parts, and fields that it does not know, are kept.

    Any fault is an `InputError`, and leaves the file as it is.
    """

    def __init__(self, path: Path, device: str, driver: str) -> None:
        self.path = path
        self._identity = {"device": device, "driver": driver}

    def exists(self) -> bool:
        try:
            return self.path.exists()
        except OSError as error:
            raise self._fault(f"cannot be read: {error.strerror}") from None

    def read(self) -> tuple[dict[str, Result], list[str]]:
        """This device's results by key, and the names of the other devices in the file."""
        document = self._document()
        own = self._own_entry(document)
        others = [f"{x['device']} with {x['driver']}" for x in document["devices"] if x is not own]
        return own["results"], others

    def counts(self) -> dict[str, int]:
        """How many results it has for each device, whichever this is for."""
        entries = self._document()["devices"]
        return {f"{x['device']} with {x['driver']}": len(x["results"]) for x in entries}

    def add(self, results: Mapping[str, Result]) -> None:
        """Merge `results` with what the file has by now. The more thorough of two is kept."""
        try:
            target = self.path.resolve()  # Renaming over a link would cut it.
            target.parent.mkdir(parents=True, exist_ok=True)
            with locked(target.parent):
                document = self._document()
                stored = self._own_entry(document)["results"]
                for key, result in results.items():
                    rival = stored.get(key, result)
                    if thoroughness(result["level"]) >= thoroughness(rival["level"]):
                        stored[key] = result
                document["devices"] = [x for x in document["devices"] if x["results"]]
                text = json.dumps(document, indent=1) + "\n"
                write_whole(target, text.encode(), is_durable=True)
        except OSError as error:
            raise self._fault(f"cannot be written: {error.strerror}") from None

    def _document(self) -> dict[str, Any]:
        try:
            document = json.loads(self.path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return {"format": FORMAT, "version": VERSION, "devices": []}
        except OSError as error:
            raise self._fault(f"cannot be read: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise self._fault(f"is not valid JSON ({error}); mend it or remove it") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise self._fault(f'was not written by Clarinet: it lacks "format": "{FORMAT}"')
        version = document.get("version")
        if isinstance(version, int) and version > VERSION:
            raise self._fault(
                f"has version {version} of the format, and this Clarinet reads up to {VERSION}; "
                "upgrade Clarinet or use another file"
            )
        if flaw := next(_flaws(document), None):
            raise self._fault(f"is damaged: {flaw}; mend it or remove it")
        return document

    def _own_entry(self, document: dict[str, Any]) -> dict[str, Any]:
        entries: list[dict[str, Any]] = document["devices"]
        for entry in entries:
            if self._identity.items() <= entry.items():
                return entry
        entries.append({**self._identity, "results": {}})
        return entries[-1]

    def _fault(self, what: str) -> InputError:
        return InputError(f"the tuning file {self.path} {what}")


def _flaws(document: dict[str, Any]) -> Iterator[str]:
    """Only the first may be asked for: each check counts on those before it."""
    yield from lacking(document, "the top level", version=int, devices=list)
    for index, entry in enumerate(document["devices"]):
        yield from lacking(entry, f"device {index}", device=str, driver=str, results=dict)
        yield from flaws_of_results(entry["results"])


def flaws_of_results(results: dict[str, Any]) -> Iterator[str]:
    for key, result in results.items():
        yield from lacking(result, f"result {key}", level=str, decisions=dict)
        decisions = result["decisions"]
        yield from lacking(decisions, f"result {key}", **dict.fromkeys(decisions, str))


def lacking(item: object, where: str, /, **fields: type) -> Iterator[str]:
    kinds = {int: "an integer", str: "a string", list: "an array", dict: "an object"}
    for name, kind in fields.items():
        if not isinstance(item, dict) or not isinstance(item.get(name), kind):
            yield f'{where} needs {kinds[kind]} as "{name}"'
