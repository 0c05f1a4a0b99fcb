"""The explorer and the report in real Chromium."""

import contextlib
import socket
import tomllib
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from explorer.browser import CHROMIUM, DRIVER, Visitor, chromium, explorer

import decisim as ds
from decisim.explorer.menu import Menu
from decisim.explorer.server import serve

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver")

SETTINGS = {"size": "20x12", "agents": 4, "consumption": 1}
MIX, PLANNER = "greedy*1+lazy*3", "uct:width=50,horizon=3"


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("chromium")


@pytest.fixture(scope="module")
def driver(downloads):
    with chromium(downloads) as driver:
        yield driver


@pytest.fixture(scope="module")
def url():
    assignments = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    with explorer("-m", MIX, "-m", PLANNER, *assignments) as url:
        yield url


@pytest.fixture
def visitor(driver, url):
    yield Visitor(driver, url)
    assert driver.get_log("browser") == []


def exported(visitor, downloads):
    file = downloads / "study.toml"
    file.unlink(missing_ok=True)
    visitor.press("export")
    visitor.wait(lambda: file.exists() and file.stat().st_size)
    return tomllib.loads(file.read_text())


def test_a_visit(visitor, url, downloads):
    visitor.press("step")
    visitor.reach(1)
    twin = ds.Simulation("forage", PLANNER, explain=True, **SETTINGS)
    twin.advance()
    agents = twin.agents()
    shown = agents.select("agent", x="column", y="row").to_dict(as_series=False)
    assert visitor.data("dots", 1).items() >= shown.items()

    column, row = agents["column"][2], agents["row"][2]
    visitor.point_at("map", 1, column, row).click().perform()
    visitor.wait(lambda: "Agent 2" in visitor.text("reasons"))
    action, visits = twin.why(2).filter("chosen").select("action", "visits").row(0)
    assert f"{action}\t{visits}\t" in visitor.text("reasons")
    assert "Visits: the simulations" in visitor.text("reasons")
    cell = f"row: {row} column: {column} food: {twin.layers()['food'][row, column]:g}"
    visitor.wait(lambda: cell in visitor.tooltips() and "agent: 2" in visitor.tooltips())
    assert visitor.text("key").split()[:3] == ["food", "0", "10"]

    # A change mid-run, while a planner is followed.
    visitor.tick("mid-run")
    visitor.drag("consumption", 40)
    visitor.wait(lambda: visitor.text("shifts"))
    dragged = visitor.value("consumption")
    assert float(dragged) > 1
    assert f"Step 1: consumption 1 → {dragged}" in visitor.text("shifts")
    assert visitor.data("shift labels")["text"] == [f"step 1: consumption 1 → {dragged}"]
    assert f"{action}\t{visits}\t" in visitor.text("reasons")
    study = exported(visitor, downloads)
    assert (study["steps"], study["mechanisms"]) == (1, [MIX, PLANNER])
    assert "shifts" not in study
    assert "leaves out the changes" in visitor.text("message")

    # Reset replays it.
    visitor.press("reset")
    visitor.reach(0)
    assert visitor.value("consumption") == "1"
    paused = visitor.play_past(15)
    twin.shift({"consumption": float(dragged)})
    twin.advance(paused - 1)
    visitor.choose("series", "mean_stock")
    visitor.wait(lambda: "mean stock" in visitor.text("headings"))
    assert visitor.data("curve", 1)["y"] == twin.history.series()["mean_stock"].tolist()
    assert visitor.text("headings").split()[-2:] == ["population", str(twin.population)]
    assert (visitor.step(), visitor.value("consumption")) == (paused, dragged)
    assert exported(visitor, downloads)["shifts"] == {"1": {"consumption": float(dragged)}}
    assert visitor.cut_off() == []

    loaded = visitor.driver.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"
    )
    assert loaded
    assert all(name.startswith(url) for name in loaded)


def test_the_controls_equal_the_run(visitor, downloads):
    for name, typed, reason, real in [
        ("regrowth", "0,5", "Cannot read '0,5'", "1"),
        ("agents", "2.5", "agents=2.5 is not allowed", "4"),
        ("seed", "-1", "seed must be", "0"),
    ]:
        visitor.type(name, typed)
        visitor.wait(lambda: reason in visitor.text("message"))  # noqa: B023
        visitor.wait(lambda: visitor.value(name) == real)  # noqa: B023

    def populations_become(agents):
        visitor.wait(lambda: visitor.text("headings").count(f"population {agents}\n") == 1)
        visitor.reach(0)
        assert visitor.text("headings").split()[-1] == visitor.value("agents") == str(agents)

    visitor.drag("agents", 200)
    populations_become(16)
    visitor.type("agents", "2")
    populations_become(2)
    visitor.drag("agents", 200)
    populations_become(16)
    assert exported(visitor, downloads)["mechanisms"] == ["greedy*4+lazy*12", PLANNER]

    visitor.press("step")
    visitor.reach(1)
    visitor.tick("mid-run")
    visitor.drag("agents", -60)
    visitor.wait(lambda: "cannot be shifted" in visitor.text("message"))
    visitor.wait(lambda: visitor.script("agents slider", "return view._noUiSlider.get(true)") == 16)
    visitor.tick("reproduction")
    visitor.wait(lambda: "reproduction true → false" in visitor.text("shifts"))
    assert (visitor.value("agents"), visitor.text("message")) == ("16", "")


def test_a_step_of_hours_holds_up_neither_pause_nor_another_tab(visitor, driver, url):
    visitor.type("size", "900x400")
    visitor.type("agents", "200000")
    visitor.element("tabs", "button:nth-child(3)").click()
    visitor.type("width", "200000")
    visitor.wait(lambda: "width=200000" in visitor.text("headings"))
    visitor.reach(0)
    assert visitor.cut_off() == []
    before = visitor.data("dots")
    visitor.press("play")
    visitor.wait(lambda: visitor.text("status") == "Working on step 1…")

    first = driver.current_window_handle
    driver.switch_to.new_window("window")
    other = Visitor(driver, url)
    other.press("step")
    other.reach(1)
    driver.close()
    driver.switch_to.window(first)

    assert visitor.text("status") == "Working on step 1…"
    visitor.press("play")
    visitor.reach(0)
    assert visitor.label("play") == "Play"

    # The mix had made its step before the pause. Zooming in and out draws it afresh.
    visitor.zoom(0, 450, 200, 6)
    visitor.wait(lambda: visitor.data("land")["dw"][0] < 300)
    visitor.press("whole map")
    visitor.wait(lambda: visitor.data("land")["dw"] == [900])
    assert visitor.data("dots") == before


def test_other_kinds_of_model_fit_the_window(visitor):
    visitor.choose("world", "huggett")
    visitor.wait(lambda: "regret" in visitor.text("headings") and not visitor.text("status"))
    visitor.choose("mechanism 1", "rational")
    visitor.wait(lambda: "rational" in visitor.text("headings"))
    visitor.reach(0)
    axis = "return [view.model.y_range.start, view.model.y_range.end]"
    assert [visitor.script("policy", axis, index) for index in range(3)] == [[-1, 26]] * 3
    # An impatient saver never holds more than one income. One that has learned nothing may.
    assert [visitor.data("reached", index)["x"][-1] for index in (0, 1)] == [2, 20]
    assert visitor.cut_off() == []

    visitor.choose("world", "bond-market")
    visitor.wait(lambda: "rational price" in visitor.text("headings"))
    visitor.press("step")
    visitor.reach(1)
    assert visitor.data("rational_price")["y"] == pytest.approx([1.0124] * 2, abs=1e-3)  # Huggett's
    assert visitor.cut_off() == []


def test_it_listens_on_loopback_only(url):
    servers = [child for child in psutil.Process().children() if "explore" in child.cmdline()]
    listening = [c.laddr for c in servers[0].net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", urlsplit(url).port)]


def test_only_its_own_page_gets_a_websocket(url):
    def status(origin):
        headers = {"Upgrade": "websocket", "Connection": "Upgrade", "Origin": origin}
        headers |= {"Sec-WebSocket-Key": "a" * 22 + "==", "Sec-WebSocket-Version": "13"}
        with contextlib.closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("GET", "/ws", headers=headers)
            return connection.getresponse().status

    assert (status(url.rstrip("/")), status("http://elsewhere.invalid")) == (101, 403)


def test_a_port_in_use_gets_a_message():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(ds.InputError, match="port"),
    ):
        serve(Menu(), taken.getsockname()[1], browser=False)


def test_a_report_shows_without_the_files_beside_it(driver, tmp_path):
    page = ds.run("forage", "greedy", steps=5, **SETTINGS).report(tmp_path / "report")
    driver.get(page.rename(tmp_path / "alone.html").as_uri())
    widths = driver.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 3
    assert min(widths) > 500
    assert driver.get_log("browser") == []
