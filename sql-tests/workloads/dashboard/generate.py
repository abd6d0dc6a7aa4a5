"""Writes the dashboard workload's tables. Every value is a hash of its row's number, so each run writes the same rows.

Usage: generate.py SCALE TARGET
"""

import datetime
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

FIRST_DAY = datetime.datetime(2025, 3, 1, tzinfo=datetime.timezone.utc)
DAYS = 30
MICROSECONDS_PER_DAY = 86_400_000_000
ROW_GROUP_ROWS = 125_000

# At scale 1.
EVENTS_PER_DAY = 1_000_000
USERS = 2_000_000
PAGES = 5_000_000
TENANTS = 2_000

# Each list is drawn from with a skew toward its first items.
KINDS = ["view", "click", "scroll", "search", "add_to_cart", "login", "purchase", "share", "signup", "error"]
COUNTRIES = ["US", "IN", "DE", "BR", "GB", "JP", "FR", "CA", "ES", "MX", "KR", "IT", "NL", "AU", "SE", "NG", "PL"]
STATUSES = [200, 200, 200, 200, 304, 302, 404, 200, 403, 500, 429, 503]
PLANS = ["free", "starter", "team", "business", "enterprise"]
SECTIONS = ["products", "blog", "docs", "search", "account", "checkout", "help", "pricing", "careers"]
SYSTEMS = ["Android", "iPhone", "Windows", "Macintosh", "Linux", "iPad"]
AGENTS = [
    f"Mozilla/5.0 ({system}) {browser}/{version}.0"
    for version in range(130, 100, -1)
    for browser in ["Chrome", "Safari", "Firefox", "Crawlerbot"]
    for system in SYSTEMS
]
SYLLABLES = ["ka", "lo", "mi", "ren", "ta", "shi", "vor", "un", "pel", "do", "ar", "zen", "bi", "qua", "ost", "fe"]
WORDS = [first + second + third for third in ["", *SYLLABLES] for second in SYLLABLES for first in SYLLABLES]


def unsigned(value: int) -> pa.Scalar:
    return pa.scalar(value, pa.uint64())


def mix(numbers: pa.Array, purpose: str) -> pa.Array:
    """SplitMix64's finaliser, which is one-to-one. Each purpose gives an independent stream."""
    bits = pc.add(numbers.cast(pa.uint64()), unsigned(zlib.crc32(purpose.encode()) << 32))
    for shift, multiplier in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        bits = pc.multiply(pc.bit_wise_xor(bits, pc.shift_right(bits, unsigned(shift))), unsigned(multiplier))
    return bits


def key(numbers: pa.Array, purpose: str) -> pa.Array:
    return pc.shift_right(mix(numbers, purpose), unsigned(1)).cast(pa.int64())


def uniform(numbers: pa.Array, purpose: str) -> pa.Array:
    return pc.divide(pc.shift_right(mix(numbers, purpose), unsigned(11)).cast(pa.float64()), 2.0**53)


def whole(values: pa.Array) -> pa.Array:
    return pc.floor(values).cast(pa.int64())


def skewed(numbers: pa.Array, purpose: str, count: int) -> pa.Array:
    """Ranks below `count`, by Zipf's law: each is about as likely as 1 / (rank + 1)."""
    return pc.subtract(whole(pc.power(count + 1.0, uniform(numbers, purpose))), 1)


def choice(numbers: pa.Array, purpose: str, items: Sequence[object]) -> pa.Array:
    return pa.array(items).take(skewed(numbers, purpose, len(items)))


def concatenate(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*(p if isinstance(p, str) else p.cast(pa.string()) for p in parts), "")


def only_where(condition: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(condition, values, pa.scalar(None, values.type))


def url(pages: pa.Array) -> pa.Array:
    host, section = choice(pages, "host", WORDS[:300]), choice(pages, "section", SECTIONS)
    return concatenate("https://", host, ".example/", section, "/", choice(pages, "slug", WORDS), "-", pages)


def users(count: int) -> pa.Table:
    ranks = pa.arange(0, count)
    age = whole(pc.multiply(uniform(ranks, "signup"), 1000))
    signup = pc.subtract((FIRST_DAY.date() - datetime.date(1970, 1, 1)).days, age)
    return pa.table(
        {
            "user_id": key(ranks, "user"),
            "email": concatenate(
                choice(ranks, "name", WORDS), ranks, "@", choice(ranks, "mail", WORDS[:50]), ".example"
            ),
            "plan": choice(ranks, "plan", PLANS),
            "signed_up": signup.cast(pa.int32()).cast(pa.date32()),
        }
    )


def events(day: int, scale: float) -> pa.Table:
    count = round(EVENTS_PER_DAY * scale)
    rows = pa.arange(day * count, (day + 1) * count)
    # In order of time, as events arrive.
    elapsed = pc.multiply(pc.add(rows, uniform(rows, "jitter")), MICROSECONDS_PER_DAY / count)
    time = pc.add(whole(elapsed), int(FIRST_DAY.timestamp()) * 1_000_000)
    user = whole(pc.multiply(pc.power(uniform(rows, "visitor"), 3), round(USERS * scale)))
    kind = choice(rows, "kind", KINDS)
    latency = pc.exp(
        pc.add(pc.multiply(uniform(rows, "latency"), 3), pc.power(pc.multiply(uniform(rows, "tail"), 1.2), 9))
    )
    cents = pc.add(skewed(rows, "price", 100_000), 99).cast(pa.decimal128(19, 0))
    revenue = pc.multiply(cents, pa.scalar("0.01").cast(pa.decimal128(3, 2))).cast(pa.decimal128(12, 2))
    phrase = concatenate(choice(rows, "first word", WORDS), " ", choice(rows, "second word", WORDS))
    referrer = url(skewed(rows, "referrer", round(PAGES * scale)))
    return pa.table(
        {
            "event_id": key(rows, "event"),
            "occurred_at": time.cast(pa.timestamp("us", "UTC")),
            "tenant_id": skewed(user, "tenant", TENANTS).cast(pa.int32()),
            "user_id": key(user, "user"),
            "session_id": key(pc.add(pc.multiply(user, DAYS), day), "session"),
            "kind": kind,
            "country": choice(user, "country", COUNTRIES),
            "user_agent": choice(user, "agent", AGENTS),
            "url": url(skewed(rows, "page", round(PAGES * scale))),
            "referrer": only_where(pc.less(uniform(rows, "referred"), 0.3), referrer),
            "search_phrase": only_where(pc.equal(kind, "search"), phrase),
            "status": choice(rows, "status", STATUSES).cast(pa.int16()),
            "latency_ms": whole(pc.multiply(latency, 8)).cast(pa.int32()),
            "response_bytes": pc.add(skewed(rows, "bytes", 5_000_000), 200),
            "score": uniform(rows, "score"),
            "revenue": only_where(pc.equal(kind, "purchase"), revenue),
        }
    )


def write(table: pa.Table, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, row_group_size=ROW_GROUP_ROWS, store_decimal_as_integer=True)


if __name__ == "__main__":
    scale, target = float(sys.argv[1]), Path(sys.argv[2])
    write(users(round(USERS * scale)), target / "users.parquet")
    for day in range(DAYS):
        date = FIRST_DAY.date() + datetime.timedelta(day)
        write(events(day, scale), target / "events" / f"day={date}" / "events.parquet")
