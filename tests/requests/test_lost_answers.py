"""A request may exist although its answer never came. The ledger must not forget it."""

import json
from pathlib import Path

from support import cli, error_of, load, request_body


def failed_create():
    """The handle that a failed `request create` leaves, and the stored state of its one part."""
    Path("body.json").write_text(json.dumps(request_body()))
    error_of("request", "create", "body.json", code=3)
    (ledger,) = Path(".coworld-skills").rglob("ledger.json")
    (part,) = load(ledger)["parts"]
    return ledger.parent.name, part["state"]


def test_a_request_whose_answer_was_lost_is_found_and_cancelled(serve, monkeypatch):
    sandbox = serve(pace=3600, faults={"lost-create": 1})
    create = sandbox.state.create

    def expire_the_login(body):  # so that the retry fails too
        sandbox.state.switches.token = "usr_newer"
        return create(body)

    with monkeypatch.context() as patch:
        patch.setattr(sandbox.state, "create", expire_the_login)
        handle, state = failed_create()
    assert state == "sending"
    sandbox.state.switches.token = None
    cli("request", "cancel", handle)
    assert [batch.cancelled for batch in sandbox.state.batches.values()] == [True]


def test_a_request_that_was_refused_is_not_bought_in_order_to_cancel_it(serve):
    sandbox = serve(faults={"no-credits": 1})
    handle, state = failed_create()
    assert state == "saved"
    cli("request", "cancel", handle)
    assert not sandbox.state.batches
