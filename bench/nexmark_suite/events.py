"""Nexmark's seeded input: persons, auctions and bids, each in a folder with one Parquet file per micro-batch."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Part of the folder's name. Raise it when the rows change, so that stale files are not used.
VERSION = 1

# Events come in rounds of one person, three auctions and 46 bids.
ROUND = 50
AUCTIONS_PER_ROUND = 3
EVENTS_PER_MS = 10
# Shortly before an hour at which q14's answer changes.
START_MS = int(datetime(2026, 1, 1, 6, 59, 55, tzinfo=UTC).timestamp() * 1000)
CLOSING_MS = START_MS + 2 * 86_400_000
DELAYED_SHARE, LONGEST_DELAY_MS = 0.1, 3_000

ACTIVE_PERSONS, OPEN_AUCTIONS = 1_000, 100
# Twice the time in which so many auctions open, so that on average so many are open.
LONGEST_AUCTION_MS = 2 * OPEN_AUCTIONS * ROUND // AUCTIONS_PER_ROUND // EVENTS_PER_MS
HOT_AUCTION_SHARE, HOT_PERSON_SHARE, HOT_CHANNEL_SHARE = 1 / 2, 1 / 4, 1 / 2
IDS_PER_HOT_ID = 100
HOT_CHANNELS, CHANNELS = ("Apple", "Google", "Facebook", "Baidu"), 10_000
SIDE_INPUT_ROWS = 10_000

Random = np.random.Generator
Columns = dict[str, pa.Array | np.ndarray]


def _letters(rng: Random, rows: int, mean_length: int) -> pa.Array:
    lengths = rng.integers(mean_length * 4 // 5, mean_length * 6 // 5 + 1, rows)
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    letters = rng.integers(ord("a"), ord("z") + 1, offsets[-1], dtype=np.uint8)
    return pa.StringArray.from_buffers(rows, pa.py_buffer(offsets), pa.py_buffer(letters))


def _one_of(rng: Random, rows: int, choices: Sequence[str]) -> pa.Array:
    return pa.array(choices).take(rng.integers(0, len(choices), rows))


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _digits(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def _prices(rng: Random, rows: int) -> np.ndarray:
    """In cents, from one dollar to a million, with each order of magnitude as likely as the others."""
    return (10 ** rng.uniform(2, 8, rows)).astype(np.int64)


def _recent_ids(rng: Random, newest: np.ndarray, active: int, hot_share: float) -> np.ndarray:
    hot = newest // IDS_PER_HOT_ID * IDS_PER_HOT_ID
    ordinary = newest - rng.integers(0, np.minimum(newest + 1, active))
    return np.where(rng.random(len(newest)) < hot_share, hot, ordinary)


def _milliseconds(events: np.ndarray) -> np.ndarray:
    return START_MS + events // EVENTS_PER_MS


def _timestamps(milliseconds: np.ndarray) -> pa.Array:
    return pa.array(milliseconds * 1000, pa.timestamp("us", "UTC"))


def _persons(rng: Random, events: np.ndarray) -> Columns:
    rows = len(events)
    return {
        "id": events // ROUND,
        "name": _joined(_letters(rng, rows, 5), " ", _letters(rng, rows, 7)),
        "email": _joined(_letters(rng, rows, 8), "@example.com"),
        "credit_card": _digits(rng.integers(10**15, 10**16, rows)),
        "city": _one_of(rng, rows, ["Boise", "Casper", "Eugene", "Fresno", "Spokane", "Tucson"]),
        "state": _one_of(rng, rows, ["AZ", "CA", "ID", "OR", "WA", "WY"]),
        "ts": _timestamps(_milliseconds(events)),
        "extra": _letters(rng, rows, 125),
    }


def _auctions(rng: Random, events: np.ndarray) -> Columns:
    rows = len(events)
    initial_bids = _prices(rng, rows)
    return {
        "id": events // ROUND * AUCTIONS_PER_ROUND + events % ROUND - 1,
        "item": _letters(rng, rows, 12),
        "description": _letters(rng, rows, 50),
        "initial_bid": initial_bids,
        "reserve": initial_bids + _prices(rng, rows),
        "ts": _timestamps(_milliseconds(events)),
        "expires": _timestamps(_milliseconds(events) + rng.integers(1, LONGEST_AUCTION_MS + 1, rows)),
        "seller": _recent_ids(rng, events // ROUND, ACTIVE_PERSONS, HOT_PERSON_SHARE),
        "category": rng.integers(10, 15, rows),
        "extra": _letters(rng, rows, 380),
    }


def _channels() -> tuple[pa.Array, pa.Array]:
    """Each channel's name and URL, the hot ones first. Nine in ten of the others have their id in the URL."""
    rng, ids = np.random.default_rng(0), np.arange(CHANNELS)
    names = pa.array([*HOT_CHANNELS, *(f"channel-{number}" for number in ids[len(HOT_CHANNELS) :])])
    folders = [part for _ in range(3) for part in (_letters(rng, CHANNELS, 5), "/")]
    has_id = (ids >= len(HOT_CHANNELS)) & (ids % 10 != 0)
    parameters = pc.if_else(has_id, _joined("&channel_id=", _digits(ids)), "")
    return names, _joined("https://www.example.com/", *folders, "item.htm?query=1", parameters)


def _bids(rng: Random, events: np.ndarray) -> Columns:
    rows, rounds = len(events), events // ROUND
    names, urls = _channels()
    channels = rng.integers(0, np.where(rng.random(rows) < HOT_CHANNEL_SHARE, len(HOT_CHANNELS), CHANNELS))
    return {
        "auction": _recent_ids(rng, (rounds + 1) * AUCTIONS_PER_ROUND - 1, OPEN_AUCTIONS, HOT_AUCTION_SHARE),
        "bidder": _recent_ids(rng, rounds, ACTIVE_PERSONS, HOT_PERSON_SHARE),
        "price": _prices(rng, rows),
        "channel": names.take(channels),
        "url": urls.take(channels),
        "ts": _timestamps(_milliseconds(events)),
        "extra": _letters(rng, rows, 68),
    }


@dataclass(frozen=True)
class Stream:
    places_in_round: range
    make: Callable[[Random, np.ndarray], Columns]


STREAMS = {
    "person": Stream(range(1), _persons),
    "auction": Stream(range(1, 1 + AUCTIONS_PER_ROUND), _auctions),
    "bid": Stream(range(1 + AUCTIONS_PER_ROUND, ROUND), _bids),
}


def _closing_event(stream: Stream, like: pa.Table) -> pa.Table:
    """A row so late that its watermark closes every window. Its ids match nothing in the other streams."""
    row = like.slice(0, 1).to_pylist()[0]
    row |= dict.fromkeys({"id", "seller", "auction", "bidder"} & row.keys(), -1 - stream.places_in_round.start)
    row |= dict.fromkeys({"ts", "expires"} & row.keys(), CLOSING_MS * 1000)
    return pa.Table.from_pylist([row], like.schema)


def _batches(name: str, events: int, files: int) -> Iterator[pa.Table]:
    """A stream's rows in the order of their arrival, which for some is in a later batch than their own."""
    stream = STREAMS[name]
    delayed: list[pa.Table] = []
    for file, numbers in enumerate(np.array_split(np.arange(events), files)):
        rng = np.random.default_rng([file, *name.encode()])
        own = numbers[np.isin(numbers % ROUND, stream.places_in_round)]
        delays = rng.integers(0, LONGEST_DELAY_MS, len(own)) * (rng.random(len(own)) < DELAYED_SHARE)
        fresh = pa.table({**stream.make(rng, own), "arrival": _milliseconds(own) + delays})
        rows = pa.concat_tables([*delayed, fresh]).sort_by("arrival")
        if file == files - 1:
            rest = rows.drop_columns("arrival")
            yield pa.concat_tables([rest, _closing_event(stream, rest)])
        else:
            arrived = np.searchsorted(rows["arrival"].to_numpy(), _milliseconds(numbers[-1:])[0], side="right")
            delayed = [rows.slice(arrived)]
            yield rows.slice(0, arrived).drop_columns("arrival")


def materialize(root: Path, events: int, files: int) -> Path:
    """Returns a folder with a subfolder for each stream and for `side_input`, written unless it is already there."""
    folder = root / f"nexmark-v{VERSION}-{events}-in-{files}"
    if folder.exists():
        return folder
    partial = folder.with_name(folder.name + "-partial")
    ids = np.arange(SIDE_INPUT_ROWS)
    side_input = pa.table({"id": ids, "label": _joined("label-", _digits(ids))})
    tables = {name: _batches(name, events, files) for name in STREAMS} | {"side_input": iter([side_input])}
    for name, batches in tables.items():
        (partial / name).mkdir(parents=True, exist_ok=True)
        for file, batch in enumerate(batches):
            path = partial / name / f"part-{file:04}.parquet"
            pq.write_table(batch, path, row_group_size=125_000)
            # A file source takes files in the order of their modification times.
            os.utime(path, (1_700_000_000 + file,) * 2)
    return partial.rename(folder)
