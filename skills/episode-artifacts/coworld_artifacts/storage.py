"""Moving one artifact from the platform's storage to disk, whole or not at all."""

import hashlib
import json
from pathlib import Path
from queue import LifoQueue

import httpx

from coworld_artifacts.categories import LOGS
from coworld_shared.blobs import Blob, compression, unpacked
from coworld_shared.errors import InputError
from coworld_shared.files import replacing
from coworld_shared.platform.auth import is_loopback
from coworld_shared.platform.models import Artifact
from coworld_shared.platform.session import certificates
from coworld_shared.secrets import scrubbed, without_secrets
from coworld_shared.text import LONGEST_LINE, unwrap_bytes_literal


class TransferError(Exception):
    """This try failed, and one with a fresh URL may not. The message never holds the URL, which is signed."""


class Storage:
    """Has its own HTTP clients, which never learn the login token."""

    def __init__(self, server: str, workers: int) -> None:
        # One for each worker: a shared client looks over all its connections, under one lock, at every request.
        self._idle: LifoQueue[httpx.Client] = LifoQueue()
        trust_env = not is_loopback(server)
        for _ in range(workers):
            client = httpx.Client(
                timeout=httpx.Timeout(60, connect=10),
                follow_redirects=True,
                headers={"Accept-Encoding": "identity"},
                verify=certificates(trust_env),
                trust_env=trust_env,
            )
            self._idle.put(client)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def save(self, artifact: Artifact, path: Path) -> tuple[int, str]:
        """Write the decoded content to `path`, and return its size and SHA-256."""
        with replacing(path) as scratch:
            if artifact.inline is not None:
                scratch.write_text(json.dumps(artifact.inline, sort_keys=True))
            else:
                self._stream(artifact, scratch)
                if artifact.encoding != "identity":
                    _decode(scratch, artifact.encoding)
                may_be_one_line = artifact.category in LOGS and scratch.stat().st_size <= LONGEST_LINE
                if may_be_one_line and Blob(scratch).stored(1) == b"b":
                    scratch.write_bytes(unwrap_bytes_literal(scratch.read_bytes()))
            if artifact.category == "error_info":
                _scrub(scratch)
            return fingerprint(scratch)

    def _stream(self, artifact: Artifact, scratch: Path) -> None:
        headers = {"If-Match": artifact.etag} if artifact.etag else {}
        client = self._idle.get()
        try:
            with client.stream("GET", artifact.url or "", headers=headers) as response:
                if response.status_code != 200:
                    raise TransferError(f"storage answered HTTP {response.status_code}")
                with scratch.open("wb") as stream:
                    size = sum(map(stream.write, response.iter_raw()))  # `size` counts the bytes as stored
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise TransferError(f"the transfer broke ({type(error).__name__})") from None
        finally:
            self._idle.put(client)
        if artifact.size not in (None, size):
            raise TransferError(f"got {size} of {artifact.size} bytes")


def _scrub(file: Path) -> None:
    """An error can quote tokens and signed URLs."""
    if file.stat().st_size > LONGEST_LINE:
        raise TransferError(f"it has over {LONGEST_LINE >> 20} MB, more than any error")
    text = file.read_text(encoding="utf-8", errors="replace")
    try:
        file.write_text(json.dumps(scrubbed(json.loads(text)), sort_keys=True))
    except (ValueError, RecursionError):
        file.write_text(without_secrets(text), encoding="utf-8")


def fingerprint(path: Path) -> tuple[int, str]:
    with path.open("rb") as stream:
        return path.stat().st_size, hashlib.file_digest(stream, "sha256").hexdigest()


def _decode(file: Path, encoding: str) -> None:
    if compression(Blob(file).stored(4)) is None:
        raise TransferError(f"its encoding, {encoding}, is unknown or is not what the bytes hold")
    try:
        with replacing(file) as scratch, scratch.open("wb") as plain, file.open("rb") as packed:
            plain.writelines(unpacked(packed, "it"))
    except InputError as error:
        raise TransferError(str(error)) from None
