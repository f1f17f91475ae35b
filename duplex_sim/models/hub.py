"""Finds a model's files, in a folder or on the Hugging Face hub, and loads them."""

import importlib.util
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from duplex_sim.errors import InputError, require
from duplex_sim.models.failures import ModelUnavailable, cause_of
from duplex_sim.spec import redact
from duplex_sim.storage import digest, opening_of


def fetch_file(repository: str, name: str, cure: str, beside: Sequence[str] = ()) -> Path:
    """The cached copy when there is one, so that a second run needs no network.

    `beside` names other files that must be in the same revision's folder.
    """
    # A later download moves `main` to the hub's newest revision, whose folder lacks the earlier files.
    home, main = _cache_of(repository), revision_of(repository)
    for folder in sorted(home.glob("snapshots/*"), key=lambda folder: (folder.name != main, folder.name)):
        if all((folder / each).is_file() for each in (name, *beside)):
            return folder / name
    import huggingface_hub.errors

    try:
        for other in beside:
            huggingface_hub.hf_hub_download(repository, other)
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # the hub raises its own, the HTTP client's and the system's errors
        cause = cause_of(error)
        if isinstance(error, huggingface_hub.errors.LocalEntryNotFoundError):
            cause = "the hub could not be reached"
            cure = f"Only the first use needs the network: connect, or copy {home} from another machine."
        raise InputError(f"Could not download {name} from {repository} ({cause}). {cure}") from error


T = TypeVar("T")

_WANTED_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
# Exports for other runtimes, and the same weights again at another precision: gigabytes for a large model.
_UNWANTED_FILES = ["*/*", "model.fp32*"]
_LOADING = threading.Lock()  # transformers changes torch's global defaults while it builds a model


def require_local(purpose: str) -> None:
    """Fail now if the extra is missing. Importing it takes seconds, so when present it is only looked up."""
    for module in ("torch", "transformers"):
        if importlib.util.find_spec(module) is None:
            require(module, "local", purpose)


def revision_of(model: str) -> str | None:
    """Identifies the weights that this name would load now, without loading them. None before a download.

    A folder has no hub revision, so its files' names, sizes and times stand in. A copy can keep a file's
    modification time, but not its change time.
    """
    if folder := _as_folder(model):
        files = ((path.name, path.stat()) for path in sorted(folder.iterdir()) if path.is_file())
        return digest([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in files])
    return opening_of(_cache_of(model) / "refs" / "main") or None


def _cache_of(repository: str) -> Path:
    """We read this folder ourselves, since the hub's own look-up takes 0.2 s to import."""
    import huggingface_hub.constants

    return Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")


def load_checkpoint(model: str, read: Callable[[Path], T], cure: str) -> tuple[T, str]:
    """What `read` makes of the model's folder, and the model's revision."""
    try:
        if folder := _as_folder(model):
            return read(folder), revision_of(model) or ""
        return _read_from_hub(model, read)
    except Exception as error:  # the hub, its HTTP client and the runtimes share no base class
        cause = cause_of(error)
        raise ModelUnavailable(f"Could not load the model '{redact(model)}' ({cause}). {cure}") from error


def load_pretrained(model: str, read: Callable[[Path], T], cure: str) -> tuple[T, str]:
    """`load_checkpoint`, for a `read` that uses transformers."""

    def read_quietly(folder: Path) -> T:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        return read(folder)

    with _LOADING:
        return load_checkpoint(model, read_quietly, cure)


def onnx_session(model: bytes, threads: int = 0, memory_arena: bool = True) -> Any:
    """With 0 threads, onnxruntime uses one for each core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = threads, memory_arena
    # Threads that spin while they wait slow a busy machine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session._model_bytes = None  # It keeps this second copy only to move to another provider.
    return session


def _as_folder(model: str) -> Path | None:
    path = Path(model).expanduser()
    return path if model and path.is_dir() else None


def _read_from_hub(model: str, read: Callable[[Path], T]) -> tuple[T, str]:
    import huggingface_hub

    if model.startswith((".", "/", "~")):
        raise InputError("there is no such folder")
    if isinstance(config := huggingface_hub.try_to_load_from_cache(model, "config.json"), str):
        folder = Path(config).parent  # the hub names it after the revision
        try:
            return read(folder), folder.name
        except OSError:
            pass  # an interrupted download leaves the small files without the weights
    folder = Path(
        huggingface_hub.snapshot_download(
            model, allow_patterns=_WANTED_FILES, ignore_patterns=_UNWANTED_FILES
        )
    )
    return read(folder), folder.name
