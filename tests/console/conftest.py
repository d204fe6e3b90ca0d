import pytest

from tests.console.rig import chromium, sign_in


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """Fails the test on a script error or a breach of the content policy."""
    with browser.new_context(ignore_https_errors=True) as context:
        problems = []
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
        yield context.new_page()
        assert problems == []


@pytest.fixture
def page(gate, tab):
    sign_in(tab, gate.url, gate.operator_token)
    return tab
