"""The dashboard in headless Chromium."""

from contextlib import contextmanager

# The browser reports these itself, when a server is gone or refuses a token.
_EXPECTED = "net::", "status of 401"


@contextmanager
def opened(browser, port, login="", address="", **options):
    """A page that, in the end, has thrown no error and asked no other server."""
    errors, urls = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console",
            lambda line: any(s in line.text for s in _EXPECTED) or errors.append(line.text),
        )
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"http://{login}127.0.0.1:{port}/{address}")
        page.wait_for_selector(".tiles .value")
        yield page
        assert not {"NaN", "undefined", "null"} & set(page.inner_text("body").split())
    assert not errors, errors
    assert {url.split("/")[2].rpartition("@")[2] for url in urls} == {f"127.0.0.1:{port}"}


def tile(page, name):
    return page.inner_text(f"dt:text-is('{name}') + .value")


def figure(text):
    return float(text.replace("−", "-").replace(",", ""))


def refreshed(page):
    """Spares the wait for the next second. It returns once the answer has been drawn."""
    page.evaluate("""() => new Promise((resolve) => {
        document.dispatchEvent(new Event("visibilitychange"));
        const chart = document.querySelector("#rmse");
        new MutationObserver(() => resolve()).observe(chart, {childList: true});
    })""")


def status_becomes(page, text):
    """Returns the notices."""
    page.dispatch_event("#span", "change")
    page.wait_for_selector(f"#status:text-is('{text}')")
    return page.inner_text("#notices")


def cells(page, table):
    rows = page.locator(f"{table} tbody tr")
    return rows.evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def clipped_labels(page):
    """The axis labels that reach outside their chart."""
    return page.evaluate("""() => [...document.querySelectorAll("figure text")].filter((text) => {
        const [own, chart] = [text, text.closest("svg")].map((n) => n.getBoundingClientRect());
        return own.left < chart.left - 0.5 || own.right > chart.right + 0.5;
    }).map((text) => text.textContent)""")
