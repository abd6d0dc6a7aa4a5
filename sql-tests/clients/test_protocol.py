"""Sequences of messages that no one driver sends. PostgreSQL gives the same replies."""

import socket
import struct

import psycopg
import pytest
from conftest import ENDLESS, await_running


def message(kind, *parts):
    body = b"".join(part.encode() + b"\0" if isinstance(part, str) else part for part in parts)
    return kind.encode() + struct.pack("!i", len(body) + 4) + body


def query(sql):
    return message("Q", sql)


def parse(sql, name="", types=()):
    return message("P", name, sql, struct.pack(f"!h{len(types)}i", len(types), *types))


def bind(*values, statement="", portal=""):
    sized = b"".join(struct.pack("!i", len(value)) + value for value in values)
    return message("B", portal, statement, struct.pack("!hh", 0, len(values)), sized, struct.pack("!h", 0))


def execute(portal="", rows=0):
    return message("E", portal, struct.pack("!i", rows))


def run(sql):
    return parse(sql) + bind() + execute()


SYNC = message("S")
NAMES = {"1": "parsed", "2": "bound", "3": "closed", "n": "no data", "s": "suspended", "I": "empty", "T": "columns"}


class Wire:
    """Takes over the socket of a connection that libpq has logged in."""

    def __init__(self):
        self.connection = psycopg.connect(sslmode="disable")
        self.socket = socket.fromfd(self.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM)
        self.socket.settimeout(20)
        self.input = self.socket.makefile("rb")

    def reply(self):
        kind, length = struct.unpack("!ci", self.input.read(5))
        kind, body = kind.decode(), self.input.read(length - 4)
        match kind:
            case "E" | "N":
                return next(field[1:].decode() for field in body.split(b"\0") if field.startswith(b"C"))
            case "D":
                return body[6:].decode()
            case "C" | "S":
                return body.rstrip(b"\0").replace(b"\0", b"=").decode()
            case "t":
                return str(struct.unpack(f"!{len(body) // 4}i", body[2:]))
            case "Z":
                return f"ready {body.decode()}"
        return NAMES.get(kind, kind)

    def expect(self, messages, replies):
        self.socket.sendall(messages)
        assert "; ".join(self.reply() for _ in replies.split("; ")) == replies


@pytest.fixture
def wire():
    wire = Wire()
    yield wire
    wire.connection.close()


def test_empty_statements(wire):
    for sql in ["", ";", "-- nothing"]:
        wire.expect(query(sql), "empty; ready I")
        wire.expect(
            parse(sql) + bind() + message("D", b"P", "") + execute() + SYNC, "parsed; bound; no data; empty; ready I"
        )


def test_a_script_stops_at_its_first_error_and_is_undone(wire):
    wire.expect(
        query("SET application_name = a; SELECT 1; SELECT no; SELECT 2"), "SET; columns; 1; SELECT 1; 42703; ready I"
    )
    wire.expect(query("SELECT 1; SELEC"), "42601; ready I")
    wire.expect(
        query("SET application_name = b; COMMIT; SELECT no"), "SET; 25P01; COMMIT; 42703; application_name=b; ready I"
    )


def test_changed_settings_are_reported(wire):
    wire.expect(query("BEGIN; SET LOCAL datestyle = german"), "BEGIN; SET; DateStyle=German, DMY; ready T")
    wire.expect(query("COMMIT"), "COMMIT; DateStyle=ISO, MDY; ready I")


def test_an_error_skips_to_sync(wire):
    wire.expect(
        run("SELECT 1") + run("SELECT no") + run("SELECT 2") + query("SELECT 3") + SYNC,
        "parsed; bound; 1; SELECT 1; 42703; ready I",
    )


def test_a_failed_block_takes_only_its_end(wire):
    wire.expect(query("BEGIN; SELECT no"), "BEGIN; 42703; ready E")
    wire.expect(run("SELECT 1") + SYNC, "25P02; ready E")
    wire.expect(run("COMMIT") + SYNC, "parsed; bound; ROLLBACK; ready I")


def test_a_portal_resumes_only_within_its_transaction(wire):
    start = parse("SELECT generate_series(1, 3)") + bind(portal="p") + execute("p", 2) + SYNC
    wire.expect(query("BEGIN") + start, "BEGIN; ready T; parsed; bound; 1; 2; suspended; ready T")
    wire.expect(execute("p", 2) + execute("p", 2) + SYNC, "3; SELECT 1; SELECT 0; ready T")
    wire.expect(query("COMMIT") + start, "COMMIT; ready I; parsed; bound; 1; 2; suspended; ready I")
    wire.expect(execute("p") + SYNC, "34000; ready I")


def test_a_row_limit_streams(wire):
    endless = parse("SELECT generate_series(1, 1000000000000000)") + bind()
    wire.expect(
        endless + execute(rows=1) + message("C", b"P", "") + message("H"), "parsed; bound; 1; suspended; closed"
    )


def test_parameters(wire):
    describe = message("D", b"S", "s")
    wire.expect(
        parse("SELECT $1 + 1, $2 || 'a', $3", "s", [0, 0, 20]) + describe + SYNC,
        "parsed; (23, 25, 20); columns; ready I",
    )
    wire.expect(parse("SELECT 1", "s") + SYNC, "42P05; ready I")
    wire.expect(bind(b"1", statement="s") + SYNC, "08P01; ready I")
    wire.expect(bind(b"x", b"", b"1", statement="s") + SYNC, "22P02; ready I")
    wire.expect(bind(statement="absent") + SYNC, "26000; ready I")
    wire.expect(parse("SELECT 1; SELECT 2") + SYNC, "42601; ready I")
    wire.expect(parse("SELECT $2::int") + SYNC, "42P18; ready I")


def test_a_statement_whose_columns_changed_is_refused(wire):
    wire.expect(
        query("CREATE TEMPORARY TABLE t (n int)") + parse("SELECT * FROM t", "s") + SYNC,
        "CREATE TABLE; ready I; parsed; ready I",
    )
    wire.expect(query("ALTER TABLE t ADD s text"), "ALTER TABLE; ready I")
    wire.socket.sendall(bind(statement="s") + execute() + SYNC)
    assert "0A000" in iter(wire.reply, "ready I")


def test_text_that_is_not_utf8_is_refused(wire):
    wire.expect(message("Q", b"SELECT '\xff'\0"), "22021; ready I")
    wire.expect(message("P", "", b"SELECT '\xff'\0\0\0") + bind() + SYNC, "22021; ready I")
    wire.expect(parse("SELECT $1::text") + bind(b"a\0") + SYNC, "parsed; 22021; ready I")


def test_data_after_a_failed_copy_is_dropped(wire):
    wire.expect(query("CREATE TEMPORARY TABLE t (n int); COMMIT; COPY t FROM STDIN"), "CREATE TABLE; 25P01; COMMIT; G")
    wire.expect(message("d", b"x\n") + message("d", b"1\n") + message("c"), "22P02; ready I")
    wire.expect(
        run("COPY t FROM STDIN") + SYNC + message("d", b"1") + message("d", b"\n2\n") + message("c") + SYNC,
        "parsed; bound; G; COPY 2; ready I",
    )


def test_a_cancel_with_nothing_running_is_forgotten(wire):
    wire.connection.cancel()
    wire.expect(query("SELECT 1"), "columns; 1; SELECT 1; ready I")


def test_an_unknown_message_ends_the_session(wire):
    wire.expect(message("?"), "08P01")
    assert wire.input.read() == b""


def test_a_goodbye_gets_no_answer(wire):
    wire.socket.sendall(query("SELECT pg_sleep(0.05)") + message("X"))
    wire.socket.shutdown(socket.SHUT_WR)
    assert b"FATAL" not in wire.input.read()


def test_a_dropped_socket_stops_the_query(wire, connection):
    wire.socket.sendall(query(ENDLESS))
    pid = await_running(ENDLESS)
    wire.socket.shutdown(socket.SHUT_RDWR)
    present = "SELECT pg_sleep(0.01) FROM pg_stat_activity WHERE pid = %s"
    assert any(connection.execute(present, [pid]).rowcount == 0 for _ in range(3000))
