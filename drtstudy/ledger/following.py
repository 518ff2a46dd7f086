"""A ledger that another process is writing."""

import os
from contextlib import suppress
from pathlib import Path

from drtstudy.ledger.folder import Ledger, read_record
from drtstudy.ledger.records import Record


class Follower:
    """Its `ledger` has no trials until the first `look`."""

    def __init__(self, folder: Path) -> None:
        self.ledger = Ledger.open(folder, trials=False)
        self._versions: dict[str, tuple[int, int]] = {}  # of the records' files, by key

    def look(self) -> list[Record]:
        """Brings the ledger up to date. It gives the records that are new or have new scores."""
        ledger = self.ledger
        trials = ledger.folder / "trials"
        ledger.header = Ledger.open(ledger.home, trials=False).header
        versions = {}
        for entry in os.scandir(trials) if trials.is_dir() else ():
            if entry.name.endswith(".json") and not entry.name.startswith("."):
                with suppress(FileNotFoundError):
                    status = entry.stat()
                    versions[entry.name.removesuffix(".json")] = status.st_ino, status.st_mtime_ns
        changed = (key for key in versions if versions[key] != self._versions.get(key))
        found = [record for key in changed if (record := read_record(trials / f"{key}.json"))]
        ledger.records = {key: own for key, own in ledger.records.items() if key in versions}
        ledger.records |= {record.spec.key: record for record in found}
        self._versions = versions
        return sorted(found, key=lambda record: record.started)
