"""Which rounds a folder has left to run, and which one its results are shown for meanwhile."""

from collections.abc import Mapping
from dataclasses import replace

from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import statuses
from drtstudy.study.rounds import Round, rounds_of, within


def header_within(header: Header, reach: Round) -> Header:
    return replace(header, study=within(header.study, reach))


def last_whole_round(header: Header, records: Mapping[str, Record]) -> Header | None:
    """The study as far as its last finished round, if that still stands."""
    reached = header.reached
    if reached is None or not {*reached.methods} & {*header.study.labels}:
        return None
    smaller = header_within(header, reached)
    found = statuses(smaller, records)
    return smaller if found and not any(status.remaining for status in found) else None


def rounds_to_run(header: Header, records: Mapping[str, Record]) -> list[Round]:
    """Some may prove to have ended. No provisional one is run after a later one has begun."""
    rounds = rounds_of(header.study)
    if has_final_replicates(records):
        return [each for each in rounds if not each.provisional]
    reached = header.reached
    if reached is None or not last_whole_round(header, records):
        return rounds
    return [each for each in rounds if not (each.provisional and reached.covers(each))]


def has_final_replicates(records: Mapping[str, Record]) -> bool:
    specs = (record.spec for record in records.values())
    return any(spec.phase != "search" and not spec.provisional for spec in specs)
