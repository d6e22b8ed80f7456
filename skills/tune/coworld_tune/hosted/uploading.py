"""Running the user's `upload` command on a file that holds our lists, and learning which version it made."""

import re
import subprocess
from pathlib import Path

from coworld_ab.local.engines.processes import Supervisor
from coworld_requests.ledger import Ledger
from coworld_requests.lookup import policy_version
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.failures import redact
from coworld_shared.files import write_file
from coworld_shared.platform.client import Client
from coworld_shared.programs import last_words
from coworld_shared.progress import note
from coworld_shared.terminal import shown
from coworld_shared.text import decode_output
from coworld_tune.config import Config, read_values, with_lists
from coworld_tune.journaling import record_tuning
from coworld_tune.knobs import Lists
from coworld_tune.record import TuneRecord, Upload
from coworld_tune.swap import at_rest, holding

_LONGEST_UPLOAD = 2 * 3600
_ANSWER = re.compile(r"Upload\s+complete:\s*(\S+:v\d+)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def uploaded(client: Client, ledger: Ledger[TuneRecord], config: Config, name: str, lists: Lists) -> Upload:
    """The upload of these lists that is under way, or else a new one. Either way it has its version."""
    about = ledger.about
    last = next((each for each in about.uploads[-1:] if not (each.fault or each.is_done)), None)
    if last is None or last.lists != lists:
        tries = sum(each.name.partition(".")[0] == name for each in about.uploads)
        own_name = f"{name}.{tries + 1}" if tries else name
        last = Upload(own_name, lists, _newest_versions(client), is_final=not name.startswith("round"))
        about.uploads.append(last)
        ledger.save()
    if last.version is None:
        _upload(client, ledger, config, last)
    return last


def mark_as_a_trial(ledger: Ledger[TuneRecord], version: str) -> None:
    if version not in (*ledger.about.trials, ledger.about.question.baseline):
        ledger.about.trials.append(version)
        ledger.save()
        record_tuning(ledger.folder)


def _upload(client: Client, ledger: Ledger[TuneRecord], config: Config, upload: Upload) -> None:
    log = ledger.folder / "uploads" / f"{upload.name}.log"
    _note_a_trial(ledger, upload, log)  # a killed command may have got this far
    with at_rest(config.file):
        upload.text = with_lists(read_values(config.file), upload.lists)
    ledger.save()
    record_tuning(ledger.folder)  # so that `status` knows of the swap, should this be killed
    note(f"Uploading {'the tuned values' if upload.is_final else f'the lists of {upload.name}'}.")
    try:
        with holding(config.file, upload.text):
            code = _run(str(config.upload), config.path.parent, log)
    finally:
        _note_a_trial(ledger, upload, log)
    label = _label_in(log)
    if label is None and not upload.is_final:  # it may have made a version all the same
        for name, version in _newest_versions(client).items():
            if upload.is_newer(f"{name}:v{version}"):
                mark_as_a_trial(ledger, f"{name}:v{version}")
    if code != 0:
        how = "did not end in two hours" if code is None else f"ended with exit code {code}"
        raise CoworldError(f"The `upload` command {how}: {redact(last_words(log))} Its output is in {shown(log)}.")
    if label is None:
        raise CoworldError(
            "The `upload` command did not print `Upload complete: NAME:vN`. It must pass on the output of "
            f"`coworld upload-policy`. Its own is in {shown(log)}."
        )
    client.forget_versions()
    try:
        label = policy_version(client, label).label
    except InputError as error:
        raise CoworldError(f"The upload printed {label}. {error} Does `upload` use the same server?") from error
    _require_to_be_new(ledger.about, upload, label)
    upload.version = label
    ledger.save()


def _run(command: str, folder: Path, log: Path) -> int | None:
    """Its exit code, or None if the time ran out. It never outlives us, since the file may then be put back."""
    log.parent.mkdir(parents=True, exist_ok=True)
    env = {"COWORLD_AGENT_GUIDANCE": "0"}  # or the official CLI edits the user's AGENTS.md
    try:
        with log.open("wb") as out, Supervisor(folder) as supervisor, supervisor.running(command, env, out) as process:
            return process.wait(_LONGEST_UPLOAD)
    except subprocess.TimeoutExpired:
        return None
    finally:
        write_file(log, redact(decode_output(log.read_bytes())))


def _label_in(log: Path) -> str | None:
    text = _COLOUR.sub("", decode_output(log.read_bytes())) if log.exists() else ""
    labels: list[str] = _ANSWER.findall(text)
    return labels[-1] if labels else None


def _note_a_trial(ledger: Ledger[TuneRecord], upload: Upload, log: Path) -> None:
    """An older version is not marked: it may be a finished one, and even the best."""
    label = _label_in(log)
    if label and not upload.is_final and upload.is_newer(label):
        mark_as_a_trial(ledger, label)


def _require_to_be_new(about: TuneRecord, upload: Upload, label: str) -> None:
    """The platform answers with an older version if it takes the upload for the same as that one."""
    earlier = [each for each in about.uploads if each.version == label]
    what = None
    if label == about.question.baseline:
        what = "the baseline"
    elif any(each.lists != upload.lists for each in earlier) or (upload.is_final and label in about.trials):
        what = "an earlier upload with other lists"
    elif any(each.fault and each.fault.is_the_versions for each in earlier):
        what = "the version whose games could not be used"
    if what:
        raise CoworldError(
            f"The upload was answered with {label}, which is {what}. Nothing was bought for it. Make sure that "
            f"`upload` builds the policy anew, with {about.file} in it, and then repeat the command."
        )


def _newest_versions(client: Client) -> dict[str, int]:
    client.forget_versions()
    versions = sorted(client.policy_versions(mine=True), key=lambda version: version.version)
    return {version.name: version.version for version in versions}
