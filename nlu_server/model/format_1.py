"""Model folders of format 1, which release 0.1.0 wrote and which record no file's digest.

Their version is one digest of the manifest, the tokenizers and the graphs, so it shows whether those belong together.
That release's `threshold` replaced it by one that cannot be recomputed. Such a folder is *unverifiable*.
"""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from nlu_server.errors import ModelError
from nlu_server.model.digests import LIKELY_CAUSE, reading

if TYPE_CHECKING:
    from nlu_server.model.manifest import Manifest

EXAMPLES_FILE = "examples.jsonl"
# Training now ends each graph with an ONNX doc_string, and each tokenizer with white space, by which even an
# unverifiable folder can tell a later model's file from its own.
LATER_ENDINGS = {".onnx": b"\x32\x0adialog-nlu", ".json": b"\t\n"}

RECORD_DIGESTS_ADVICE = (
    "once the folder is whole, set its threshold again with `nlu-cli threshold`, which records its digests"
)

_BLOCK = 1 << 20


def with_digests(manifest: "Manifest", content: bytes, folder: Path) -> "Manifest":
    """Give a manifest, read from `content`, the digests of its files, or raise `ModelError` if they are a mix."""
    # As it was hashed: without white space, and before it had a version.
    compact = re.sub(rb'("(?:[^"\\]|\\.)*")|\s+', rb"\1", content)
    whole = hashlib.sha256(compact.replace(f'"{manifest.model_version}"'.encode(), b'"unsaved"', 1))
    files = {}
    # A server whose graphs Triton runs may have been given none.
    for path in filter(Path.exists, map(folder.joinpath, manifest.serving_files)):
        own, ending, end = hashlib.sha256(), LATER_ENDINGS[path.suffix], b""
        with reading(path), path.open("rb") as file:
            while block := file.read(_BLOCK):
                whole.update(block)
                own.update(block)
                end = (end + block[-len(ending) :])[-len(ending) :]
        if end == ending:
            raise ModelError(f"{path} belongs to a later model than the folder's model.json: {LIKELY_CAUSE}")
        files[path.name] = own.hexdigest()
    verified = whole.hexdigest()[:12] == manifest.model_version
    if not verified and not has_user_threshold(manifest) and len(files) == len(manifest.serving_files):
        raise ModelError(
            f"{folder / 'model.json'} and {', '.join(files)} are not all of model {manifest.model_version}: "
            f"{LIKELY_CAUSE}"
        )
    typed = not verified and has_user_threshold(manifest)
    cascade = manifest.cascade
    # This format said that there is no gate by a confidence that no turn can reach.
    if cascade and (cascade.min_confidence or 0) > 1:
        cascade = cascade.model_copy(update={"min_confidence": None})
    fitted = None if typed else manifest.scope_threshold
    return manifest.model_copy(update={"files": files, "fitted_threshold": fitted, "cascade": cascade})


def has_user_threshold(manifest: "Manifest") -> bool:
    """A share that was typed is a short decimal, and one that was fitted has all of a float's digits."""
    share = manifest.scope_threshold
    return share is not None and manifest.has_scope_scale and share == float(f"{share:.12g}")


def is_unverifiable(manifest: "Manifest") -> bool:
    return manifest.format_version == 1 and manifest.scope_threshold != manifest.fitted_threshold


def reject_partial_copy(manifest: "Manifest", served: "Manifest", folder: Path) -> None:
    """An unverifiable folder that has only some of the served model's parts is being copied over that model.

    If the served model is itself unverifiable it may be the mix, which this folder replaces.
    """
    if not is_unverifiable(manifest) or is_unverifiable(served):
        return
    same = {name for name, digest in manifest.files.items() if digest == served.files.get(name)}
    only_threshold_differs = same == set(manifest.files) and manifest.calibration == served.calibration
    # Models share tokenizers.
    if (remains := same & set(manifest.graph_files)) and not only_threshold_differs:
        raise ModelError(
            f"{folder / min(remains)} is still that of model {served.model_version}, so a copy into the folder has "
            f"probably not finished. If the two models share it: {RECORD_DIGESTS_ADVICE}"
        )
