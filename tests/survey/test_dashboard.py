import threading

import httpx

from coworld_artifacts.download import Options, downloading
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session
from coworld_survey import dashboard as module
from support import request_body


def test_finished_is_never_served_beside_earlier_panels(serve, tmp_path, monkeypatch):
    sandbox = serve(faults={"straggler": 1})
    batch = sandbox.state.create(request_body())
    client = Client(Session(sandbox.url, None))
    heard = []
    scan = module.scan
    with downloading(client, tmp_path / "live", Options(("results",))) as download:
        dashboard = module.Dashboard(client, download, [batch.id], None, 0.1)
        dashboard.refresh()
        with dashboard.serve(0) as url:

            def scan_while_the_page_asks(folders):
                heard.append(httpx.get(f"{url}/state").json())
                return scan(folders)

            monkeypatch.setattr(module, "scan", scan_while_the_page_asks)
            batch.plays[0].ends = 0
            dashboard.follow(threading.Event())
            heard.append(httpx.get(f"{url}/state").json())
    assert [state["finished"] for state in (heard[0], heard[-1])] == [False, True]
    assert "3 of 4" in heard[0]["panels"]
    assert all("4 of 4" in state["panels"] for state in heard if state["finished"])
