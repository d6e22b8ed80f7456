"""The memory that a `build` takes beside a very large log, or a small file that unpacks to gigabytes.

./run python benchmarks/memory_cost.py

Each build is a whole command on three games, one of which has the file, with the process's data capped at 1 GB.
"""

import gzip
import json
import resource
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from games import clone, measure, recorded

MB = 1 << 20
TRACE_START = b'{"ts": 0, "key": "x", "player": 0, "value": 0}\n'
TELEMETRY = '{"tick": %d, "event": "domain.move", "target": %d, "why": "the nearest task that nobody has begun"}\n'
PROSE = "INFO tick %d: walking to task %d, the nearest that nobody has begun, with no other player in sight\n"


def blanks(start: bytes, megabytes: int) -> Iterator[bytes]:
    yield start
    for _ in range(megabytes):
        yield b" " * (MB - 1) + b"\n"


def gzipped(start: bytes, file: Path) -> None:
    with gzip.open(file, "wb") as stream:
        stream.writelines(blanks(start, 1000))


def deflated(start: bytes, file: Path) -> None:
    packer = zlib.compressobj()
    file.write_bytes(b"".join(map(packer.compress, blanks(start, 1000))) + packer.flush())


def zstd(start: bytes, file: Path) -> None:
    import pyarrow as pa

    with pa.CompressedOutputStream(str(file), "zstd") as stream:
        stream.writelines(blanks(start, 4000))


def zipped(member: str, start: bytes, file: Path) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive, archive.open(member, "w") as stream:
        stream.writelines(blanks(start, 1000))


def log(line: str, file: Path) -> None:
    with file.open("w") as stream:
        stream.writelines(line % (n // 100, n) for n in range(320 * MB // len(line % (10_000, 1_000_000))))


def log_and_copy(file: Path) -> None:
    log(TELEMETRY, file)
    with zipfile.ZipFile(file.with_name("policy_artifact_0.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(file, "telemetry.jsonl")


CASES: dict[str, tuple[str, Callable[[Path], object]]] = {
    "nothing unusual": ("notes.txt", Path.touch),
    "a 320 MB log of prose": ("policy_agent_0.log", partial(log, PROSE)),
    "a 320 MB log of distinct JSON lines": ("policy_agent_0.log", partial(log, TELEMETRY)),
    "the same, and again in the seat's zip": ("policy_agent_0.log", log_and_copy),
    "a trace, 1 GB in gzip": ("trace-24.jsonl.zst", partial(gzipped, TRACE_START)),
    "a trace, 1 GB in zlib": ("trace-24.jsonl.zst", partial(deflated, TRACE_START)),
    "a trace, 4 GB in zstd": ("trace-24.jsonl.zst", partial(zstd, TRACE_START)),
    "a replay, 1 GB in gzip": ("replay.z", partial(gzipped, b"CREWRIFT")),
    "results, 1 GB in gzip": ("results.json", partial(gzipped, b'{"scores": ')),
    "a log, 1 GB in gzip": ("policy_agent_0.log", partial(gzipped, b"")),
    "a member of a seat's zip, 1 GB": ("policy_artifact_0.zip", partial(zipped, "a.log", b"")),
}


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MB, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    # Files are written by another process, so that this one stays small: a child's peak starts from its parent's.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as writer:
        for label, (name, write) in CASES.items():
            games = clone(recorded("trace-24.jsonl.zst"), 3, Path(scratch, "case", "games"))
            out = games.with_name("warehouse")
            file = games / "00000" / name
            file.unlink(missing_ok=True)  # it may be a link to a recorded game's
            writer.submit(write, file).result()
            cost = measure("build", games, "--out", out, "--snapshot-every", 24, "--workers", 1)
            records = json.loads((out / "manifest.json").read_text())["episodes"]
            statuses = sorted(each["status"] for each in records)
            size = file.stat().st_size / MB
            print(f"{label} ({size:.1f} MB on disk): {cost.peak_mb:.0f} MB, {cost.wall:.0f} s, {statuses}", flush=True)
            shutil.rmtree(games.parent)


if __name__ == "__main__":
    main()
