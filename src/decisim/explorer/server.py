"""Serves the explorer, to this machine only."""

import asyncio
import logging
import signal
import threading
import webbrowser
from types import FrameType

from bokeh.document import Document
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets

from decisim.errors import InputError
from decisim.explorer.menu import Menu
from decisim.explorer.page import Page

LOOPBACK = "127.0.0.1"


def serve(menu: Menu, port: int = 0, browser: bool = True) -> None:
    """Print the page's address, and serve it until Ctrl-C."""

    async def listen() -> None:
        url = f"http://{LOOPBACK}:{_start(menu, port)}/"
        print(f"The explorer is at {url} (Ctrl-C stops it)", flush=True)
        if browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await asyncio.Event().wait()

    # Bokeh warns of every message to a tab that was closed while it played.
    logging.getLogger("bokeh.server.views.ws").setLevel(logging.ERROR)
    # Unlike asyncio.run, this lets Ctrl-C interrupt a step or a compilation.
    loop = asyncio.new_event_loop()

    def interrupt(number: int, frame: FrameType | None) -> None:
        # Python drops an exception that arrives during a finalizer, so the loop raises one too.
        loop.call_soon_threadsafe(signal.default_int_handler, number, None)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        loop.run_until_complete(listen())
    finally:
        signal.signal(signal.SIGINT, before)


def _start(menu: Menu, port: int) -> int:
    def build(document: Document) -> None:
        Page(menu, document)

    try:
        sockets = bind_sockets(port, LOOPBACK)
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Leave out --port."
        ) from None
    port = int(sockets[0].getsockname()[1])
    # A page from any other origin is refused its websocket, and so can do nothing.
    origins = [f"{LOOPBACK}:{port}", f"localhost:{port}"]
    application = BokehTornado({"/": build}, extra_websocket_origins=origins)
    http = HTTPServer(application)
    http.add_sockets(sockets)
    BaseServer(IOLoop.current(), application, http).start()
    return port
