"""Single model files from the Hugging Face hub."""

from collections.abc import Sequence
from pathlib import Path

from duplex_sim.errors import InputError, describe


def fetch_file(repository: str, name: str, cure: str, beside: Sequence[str] = ()) -> Path:
    """The cached copy when there is one, so that a second run needs no network.

    `beside` names other files that must be in the same revision's folder.
    """
    import huggingface_hub.constants
    import huggingface_hub.errors

    # A later download moves `main` to the hub's newest revision, whose folder lacks the earlier files.
    home = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    for revision in ["main", *sorted(folder.name for folder in home.glob("snapshots/*"))]:
        cached = [
            huggingface_hub.try_to_load_from_cache(repository, n, revision=revision) for n in (name, *beside)
        ]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0]))
    try:
        for other in beside:
            huggingface_hub.hf_hub_download(repository, other)
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # the hub raises its own, the HTTP client's and the system's errors
        cause = describe(error).splitlines()[0]
        if isinstance(error, huggingface_hub.errors.LocalEntryNotFoundError):
            cause = "the hub could not be reached"
            cure = f"Only the first use needs the network: connect, or copy {home} from another machine."
        raise InputError(f"Could not download {name} from {repository} ({cause}). {cure}") from error
