"""Files from the Hugging Face Hub, and the layout of its local cache.

A repository is named as in an hf:// address: owner/name, or owner/name@revision.
"""

import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from clarinet.errors import ModelError

if TYPE_CHECKING:
    from huggingface_hub import HfUri

logger = logging.getLogger(__name__)

PREFIX = "hf://"

_CACHED_REPOSITORY = re.compile(r"(models|datasets|spaces)--.+")
_SHARED_BLOB = "blobs/[0-9a-f][0-9a-f]/*"


class OfflineError(ModelError):
    """A file is not in the local cache, and the Hub cannot be reached."""


class Repository:
    """Its files all come from the commit of the first, wherever the branch has moved since."""

    def __init__(self, name: str) -> None:
        self.name = name

    def download(self, filename: str) -> Path:
        path = download(self.name, filename)
        if folder := _cached_repository(path):
            commit = path.relative_to(folder / "snapshots").parts[0]
            self.name = f"{self.name.partition('@')[0]}@{commit}"
        return path


def split(address: str) -> tuple[Repository, str]:
    """The repository of an hf:// address, and the path within it, which may be empty."""
    path = _parsed(address).path_in_repo
    return Repository(address.removeprefix(PREFIX).strip("/").removesuffix(path).rstrip("/")), path


def download(repository: str, filename: str) -> Path:
    """The path of a file in the Hub's local cache, fetched first if it is not there."""
    import huggingface_hub  # Slow to import, and most runs do not need it.
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    uri, failure = _parsed(PREFIX + repository), f"cannot download {filename} of {repository}"
    kind, revision = uri.type, uri.revision
    try:
        cached = huggingface_hub.try_to_load_from_cache(
            uri.id, filename, repo_type=kind, revision=revision
        )
        if isinstance(cached, str):
            return Path(cached)
        # Ask once first: with no network, a download keeps retrying for half a minute.
        url = huggingface_hub.hf_hub_url(uri.id, filename, repo_type=kind, revision=revision)
        huggingface_hub.get_hf_file_metadata(url)
        logger.info("Downloading %s from %s", filename, repository)
        return Path(
            huggingface_hub.hf_hub_download(uri.id, filename, repo_type=kind, revision=revision)
        )
    except errors.OfflineModeIsEnabled as error:
        raise OfflineError(f"{failure}: it is not cached, and HF_HUB_OFFLINE is set") from error
    except (httpx.TransportError, ConnectionError) as error:
        raise OfflineError(f"{failure}: there is no network connection to Hugging Face") from error
    except errors.RevisionNotFoundError as error:
        raise ModelError(f"{failure}: the repository has no such revision") from error
    except errors.RemoteEntryNotFoundError as error:
        raise ModelError(f"{failure}: the repository has no such file") from error
    except errors.RepositoryNotFoundError as error:
        raise ModelError(
            f"{failure}: there is no such repository, or it needs `hf auth login` with an account "
            "that has access"
        ) from error
    except Exception as error:  # Only the library runs above, and its errors share no base.
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"{failure}: {reason}") from error


def blob_folders(path: Path) -> list[Path]:
    """If `path` is a file of the cache or a link to one, where that cache keeps its contents.

    A snapshot's file is a link into its repository's blobs. A large blob is a link in turn, into
    blobs/<2 hex digits> beside the repositories, which all of them share.
    """
    link, target = Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))
    folders = [target.parents[1]] if target.match(_SHARED_BLOB) else []
    for repository in filter(None, map(_cached_repository, (link, target))):
        folders += [repository / "blobs", repository.parent / "blobs"]
    return folders


def _cached_repository(path: Path) -> Path | None:
    """The folder of the repository whose snapshots or blobs hold `path`."""
    holders = (x.parent for x in path.parents if x.name in ("snapshots", "blobs"))
    return next((x for x in holders if _CACHED_REPOSITORY.fullmatch(x.name)), None)


def _parsed(address: str) -> "HfUri":
    import huggingface_hub

    try:
        return huggingface_hub.parse_hf_uri(address)
    except ValueError:
        raise ModelError(
            f"{address} does not have the form {PREFIX}owner/repository[@revision]/file"
        ) from None
