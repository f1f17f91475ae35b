"""Single model files from the Hugging Face hub."""

from pathlib import Path

from duplex_sim.errors import InputError, describe


def fetch_file(repository: str, name: str, cure: str) -> Path:
    """The cached copy when there is one, so that a second run needs no network."""
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, name), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # the hub raises its own, the HTTP client's and the system's errors
        cause = describe(error).splitlines()[0]
        raise InputError(f"Could not download {name} from {repository} ({cause}). {cure}") from error
