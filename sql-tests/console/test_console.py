"""The console in headless Chromium. CONSOLE_URL and libpq's variables name a server with the small TPC-H lake."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright
from psycopg import sql

URL = os.environ["CONSOLE_URL"]
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
ENDLESS = "SELECT sum(n) FROM generate_series(1, 1000000000000000) n"
JOIN = "SELECT n_name FROM nation JOIN region ON n_regionkey = r_regionkey WHERE r_name = 'ASIA' ORDER BY 1"
MARKUP = "<img src=x onerror=alert(1)><u>&amp;"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def page(browser):
    """A page that is logged in. It must throw nothing, break no content policy and ask no other server."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(URL) or faults.append(request.url))
    page.goto(URL)
    log_in(page, os.environ["PGUSER"], os.environ["PGPASSWORD"])
    expect(page.get_by_role("heading", name="Queries")).to_be_visible()
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def connection():
    with psycopg.connect(autocommit=True) as connection:
        yield connection


def log_in(page, user, password):
    page.get_by_label("Role", exact=True).fill(user)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()


def open_section(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def run(page, text):
    open_section(page, "SQL")
    page.get_by_role("textbox", name="SQL").fill(text)
    page.keyboard.press("Control+Enter")


def test_runs_a_query_and_opens_its_plan(page):
    run(page, JOIN)
    expect(page.locator(".result td:nth-child(2)")).to_have_text(["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"])
    page.get_by_role("link", name="Plan").click()
    scan = page.locator(".operator", has_text="Scan nation")
    expect(scan).to_contain_text(re.compile(r"RF\d.*5 rows.*est\. \d+.*\d [µm]?s"))
    expect(page.locator(".lines .filter")).to_have_count(1)

    scan.click()
    details = page.get_by_role("complementary", name="Details")
    expect(details).to_contain_text(re.compile(r"RF\d -> n_regionkey"))
    page.keyboard.press("ArrowRight")
    expect(details).to_contain_text("r_name = 'ASIA'")
    page.keyboard.press("Escape")
    expect(details).to_contain_text(JOIN)


def test_cancels_the_query_of_another_client(page, connection):
    with ThreadPoolExecutor() as threads:
        outcome = threads.submit(connection.execute, f"{ENDLESS} WHERE n <> 42")
        try:
            row = page.get_by_role("row").filter(has_text="n <> 42")
            expect(row).to_contain_text("Running")
            row.get_by_role("button", name="Cancel").click()
            expect(row).to_contain_text("Cancelled")
            assert isinstance(outcome.exception(timeout=30), psycopg.errors.QueryCanceled)
        finally:
            connection.cancel_safe()


def test_cancels_its_own_query_and_points_at_mistakes(page):
    run(page, f"SELECT 'first'; {ENDLESS}")
    expect(page.get_by_role("cell", name="first")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("status")).to_contain_text("57014")

    run(page, "SELECT 1;\nSELECT '🦌', nope FROM nation")
    expect(page.get_by_role("alert")).to_contain_text('column "nope" does not existLine 2, column 13')
    expect(page.locator("mark")).to_have_text("nope")


def test_markup_stays_text(page, connection):
    def shows_markup(selector, times):
        expect(page.locator(selector, has_text=MARKUP)).to_have_count(times)
        expect(page.locator("main :is(img, u)")).to_have_count(0)

    names = {"name": sql.Identifier(MARKUP), "value": MARKUP}
    create = "CREATE TABLE {name} PARTITIONED BY ({name}) AS SELECT 1 AS n, {value}::text AS {name}"
    connection.execute(sql.SQL(create).format(**names))
    open_section(page, "Tables")
    shows_markup("td", 1)
    page.get_by_role("link", name=MARKUP).click()
    shows_markup("h1, td", 4)
    page.get_by_role("button", name="Partitions").click()
    shows_markup("h1, td", 2)

    run(page, sql.SQL("SELECT * FROM {name} WHERE {name} >= {value}; SELECT {value}::int").format(**names).as_string())
    shows_markup("th, td, [role=alert]", 3)
    page.get_by_role("link", name="Plan").click()
    shows_markup(".operator .label", 1)
    open_section(page, "Queries")
    shows_markup(".failure", 1)


def test_shows_tables_nodes_pools_and_caches(page):
    page.keyboard.type("gt")
    page.get_by_role("link", name="public.nation").click()
    expect(page.get_by_role("row").filter(has_text="n_name")).to_contain_text("ALGERIAVIETNAM")
    page.get_by_role("button", name="Files").click()
    expect(page.get_by_role("row").filter(has_text=".parquet")).to_contain_text("25")

    open_section(page, "System")
    expect(page.get_by_role("row").filter(has_text="This node")).to_contain_text("Up")
    expect(page.get_by_role("row").filter(has_text="0 of 1,000")).to_contain_text("default")
    expect(page.get_by_role("heading", name="Column cache")).to_be_visible()


def test_logs_out_and_refuses_a_wrong_password(page, connection):
    connection.execute("CREATE USER ann PASSWORD 'right'")
    page.get_by_role("button", name="Log out").click()
    log_in(page, "ann", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("password authentication failed")
    log_in(page, "ann", "right")
    expect(page.get_by_text("No queries yet")).to_be_visible()
    connection.execute("ALTER USER ann PASSWORD 'another'")
    expect(page.get_by_text("Your login has ended")).to_be_visible()
