"""Files from the Hugging Face Hub."""

import logging
from pathlib import Path

from clarinet.errors import ModelError

logger = logging.getLogger(__name__)


class OfflineError(ModelError):
    """A file is not in the local cache, and the Hub cannot be reached."""


def download(repository: str, filename: str) -> Path:
    """The path of a file in the Hub's local cache, fetched first if it is not there."""
    import huggingface_hub  # Slow to import, and most runs do not need it.

    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, filename)
        if isinstance(cached, str):
            return Path(cached)
        # Ask once first: with no network, a download keeps retrying for half a minute.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(repository, filename))
        logger.info("Downloading %s from %s", filename, repository)
        return Path(huggingface_hub.hf_hub_download(repository, filename))
    except Exception as error:  # Its HTTP client's errors share no base with its own.
        failure = f"cannot download {filename} of {repository}"
        if isinstance(error, ConnectionError) or type(error).__module__.startswith("http"):
            raise OfflineError(
                f"{failure}: there is no network connection to Hugging Face"
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"{failure}: {reason}") from error
