"""The web application, started as its command starts it, and people who use it without a browser."""

import os
import re
import signal
import time
from contextlib import contextmanager, suppress

import lxml.html
import requests
from harness import CONTACT, free_port, tool, until

PASSWORD = "a long enough password"
QUICK = ["politeness.max_delay=0", "network.retry_delay=0.02", "web.browser=never"]


class Page:
    def __init__(self, response):
        self.response, self.status, self.url = response, response.status_code, response.url
        is_html = "html" in response.headers.get("Content-Type", "") and response.text.strip()
        self.root = lxml.html.fromstring(response.text, response.url) if is_html else None
        main = self.root.find(".//main") if is_html else None
        self.text = " ".join((response.text if main is None else main.text_content()).split())

    def link(self, words):
        return next(a.get("href") for a in self.root.iter("a") if words in a.text_content())


class Person:
    def __init__(self, desk, name=""):
        self.desk, self.name, self.session = desk, name, requests.Session()
        self.session.trust_env = False

    def get(self, url, /, follow=True, **query):
        url = url if url.startswith("http") else self.desk.url + url
        return Page(self.session.get(url, params=query, allow_redirects=follow))

    def post(self, url, data=None, files=None, follow=True):
        if not (tokens := [each.value for each in self.session.cookies if each.name.endswith("csrf")]):
            self.get("/login")
            return self.post(url, data, files, follow)
        url = url if url.startswith("http") else self.desk.url + url
        data = {"csrfmiddlewaretoken": tokens[0]} | (data or {})
        return Page(self.session.post(url, data, files=files, allow_redirects=follow))

    def submit(self, page, button, files=None, **values):
        """As a browser sends the form with that button. A field's dots and dashes are written __ and _."""
        page = self.get(page) if isinstance(page, str) else page
        pressed = next((b for b in page.root.iter("button") if button in b.text_content()), None)
        assert pressed is not None, page.text
        form = next(pressed.iterancestors("form"))
        data = dict.fromkeys(form.xpath(".//input[@type='hidden']/@name"), "")
        data |= {name: value.removeprefix("\n") for name, value in form.form_values()}
        data |= {name.replace("__", ".").replace("_dash_", "-"): value for name, value in values.items()}
        data |= {pressed.get("name"): pressed.get("value")} if pressed.get("name") else {}
        return self.post(form.action or page.url, data, files)

    def settled(self, url, **query):
        """The page, once it no longer changes by itself."""
        deadline = time.time() + 90
        while (page := self.get(url, **query)).root.xpath("//*[@data-live]"):
            assert time.time() < deadline, page.text
            time.sleep(0.1)
        return page

    def job(self, page, button, files=None, **values):
        """The page of the job that this starts, once it has ended."""
        started = self.submit(page, button, files, **values)
        assert started.status == 200, started.text
        return self.settled(started.url)

    def finds(self, words="", **query):
        return [
            each.text_content().split()[0]
            for each in self.get("/search", q=words, **query).root.find_class("text")
            if each.tag == "p"
        ]


class Desk:
    def __init__(self, user, root, config=""):
        self.user, self.root, self.port = user, root, free_port()
        self.url, self.replay_url = f"http://127.0.0.1:{self.port}", f"http://localhost:{self.port}"
        root.mkdir(exist_ok=True)
        (root / "serve.toml").write_text(config)
        self.start()
        self.first_link = re.search(r"http\S+/welcome/\S+", self.run.err)[0]

    def start(self):
        self.run = self.user.start(
            "serve", self.root, "--port", self.port, "--pywb", tool("wayback", "pywb"), *self.user.offline
        )
        is_first = not (self.root / ".serve/users.sqlite").exists()
        until(lambda: ("works once" if is_first else "Serving") in self.run.err or self.run.status is not None)
        assert self.run.status is None, self.run.err

    def stop(self):
        self.run.kill(signal.SIGTERM)
        assert self.run.wait().status == 0

    def administrator(self):
        self.admin = Person(self, "ada")
        self.admin.submit(self.first_link, "Save", username="ada", password1=PASSWORD, password2=PASSWORD)
        return self.admin

    def person(self, name, email="", **roles):
        """`roles` are by collection: 1 reader, 2 curator, 3 administrator."""
        made, person = self.admin.submit("/users", "Make the user", username=name, email=email), Person(self, name)
        person.page = made.link(f"Give {name} a role")
        self.admin.submit(person.page, "Save", **{f"role_dash_{each}": role for each, role in roles.items()})
        person.submit(made.root.findtext(".//code"), "Save", new_password1=PASSWORD, new_password2=PASSWORD)
        return person

    def new_collection(self, name, *settings):
        self.user.run("set", "--new", self.root / name, f"contact={CONTACT}", *QUICK, *settings)


@contextmanager
def serving(user, root, config=""):
    desk = Desk(user, root, config)
    try:
        yield desk
    finally:
        for lock in root.glob("**/.serve/jobs/[!.]*/lock"):
            with suppress(OSError, ValueError):
                if not lock.with_name("status").exists():
                    os.killpg(int(lock.read_text()), signal.SIGKILL)
        desk.run.kill()
    log = root / ".serve/diagnostic.log"
    assert not log.exists(), log.read_text()
