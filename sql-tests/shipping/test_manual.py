"""The manual's examples run, and its links lead somewhere. docs/contributing.md has the rules for examples."""

import os
import re
import shutil
from pathlib import Path

import psycopg
import pytest
from conftest import BINARY, CHECKOUT, loopback_address, output_of

PAGES = [*sorted(CHECKOUT.glob("*.md")), *sorted(CHECKOUT.glob("docs/*.md"))]
STAND_INS = Path(__file__).with_name("stand-ins")

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NEEDS = re.compile(r"(#|--) Needs ")
# What would reach beyond the test's own folder and loopback.
OUTSIDE = re.compile(r"\b(s3|gs|abfss|s?webhdfs|hdfs)://|\b(?!127\.)\d+\.\d+\.\d+\.\d+\b|\b(sudo|docker|cargo) ")
STATEMENT = re.compile(r"(.+?(?:;|\Z))[ ]*(?:-- ([^\n]*))?(?:\n|\Z)", re.DOTALL)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, text) for kind, text in blocks if kind in ("sh", "sql", "toml") and not NEEDS.match(text)]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def name_of(page):
    return str(page.relative_to(CHECKOUT))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "lake"
    output_of(BINARY, "demo", "--scale", "0.002", "--output", folder)
    return folder


def run_sql(connection, text):
    for sql, remark in STATEMENT.findall(text):
        if remark.startswith("error "):
            with pytest.raises(psycopg.Error) as raised:
                connection.execute(sql)
            assert raised.value.sqlstate == remark.split()[1].rstrip(":"), sql
            continue
        try:
            result = connection.execute(sql).pgresult
        except psycopg.Error as error:
            pytest.fail(f"{sql}\n{error}", pytrace=False)
        if remark.startswith("→ "):
            values = [result.get_value(0, column) for column in range(result.nfields)]
            assert ", ".join("NULL" if value is None else value.decode() for value in values) == remark[2:], sql


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples_run(page, sandbox, lake):
    address, password = loopback_address(), "a-password"
    shutil.copytree(lake, sandbox.folder / "lake")
    (sandbox.folder / "x").symlink_to(STAND_INS / "x")
    sandbox.environment |= {
        "PATH": f"{STAND_INS}:{os.environ['PATH']}",
        "CHECKOUT": str(CHECKOUT),
        "ORIBI_BINARY": str(BINARY),
        "ORIBI_TESTS": os.environ["ORIBI_TESTS"],
        "ORIBI_LISTEN": f"{address}:0",
        "ORIBI_HTTP": f"{address}:0",
        "ORIBI_PASSWORD": password,
        "ORIBI_SCALE": "0.001",
        "PGPASSWORD": password,
    }
    ports = ["--listen", f"{address}:5432", "--http", f"{address}:9187"]
    sandbox.start(BINARY, "serve", "lake", "--warehouse", "page-warehouse", *ports).await_text("psql")
    with psycopg.connect(host=address, port=5432, user="oribi", password=password, autocommit=True) as connection:
        for kind, text in examples(page):
            assert not OUTSIDE.search(text), f"This must start with a comment that says what it needs:\n{text}"
            text = text.replace("127.0.0.1", address)
            if kind == "sql":
                run_sql(connection, text)
            elif kind == "toml":
                (sandbox.folder / "oribi.toml").write_text(text)
                sandbox.start("oribi", "serve", "--config", "oribi.toml").await_success()
            else:
                sandbox.start("bash", "-euxo", "pipefail", "-c", text).await_success()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_block_names_its_language(page):
    kinds = {kind for kind, _ in BLOCK.findall(page.read_text(encoding="utf-8"))}
    assert kinds <= {"sh", "sql", "toml", "text", "json", "yaml", "rust"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))) if "://" not in link]


def test_links_resolve():
    assert [(name_of(page), link) for page in PAGES for link in links(page) if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in links(CHECKOUT / "README.md")}
    assert {name_of(page) for page in PAGES} - linked == {"README.md"}


def test_every_flag_is_described():
    manual = "".join(map(prose, PAGES))
    helps = "".join(output_of(BINARY, command, "--help") for command in ("serve", "sql", "demo"))
    flags = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", helps, re.MULTILINE))
    assert "--listen" in flags
    assert {flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)} == set()
