"""The two records that `fetch` keeps with its downloads, and that the reader consults."""

from coworld_shared.files import Format

INDEX_FILE, INDEX = "downloads.json", Format("downloads", 1)
"""One per download folder: what was asked for, so that what is absent can be counted."""

RECEIPT_FILE, RECEIPT = "fetch.json", Format("receipt", 1)
"""One per episode: the state of every artifact."""

LEDGER_FILE = "ledger.json"
"""The requests of one job. It also marks the folder of an A/B run."""
