"""Why something is missing, and what a curator can do about it. The worst come first."""

from typing import NamedTuple

from socialcrawl.schema.rendering import NO_BROWSER, NOT_RENDERED

NOT_IMPORTED = "not imported"
NOT_COLLECTED = "not collected"
NOT_FOLLOWED = "not followed"
NO_MEDIUM = "no medium"
OF_IMPORTS = (NOT_IMPORTED, NOT_COLLECTED, NOT_FOLLOWED)
CROWDED = "crowded"
UNCONFIRMED = "unconfirmed"
PERMISSION = "permission"
NO_FILES = "no files"
_ACCEPT = "It cannot be had again: acknowledge it."
_AGAIN = "Later harvests try again; `socialcrawl patch` does it now."


class Cause(NamedTuple):
    title: str
    advice: str
    ours: bool = False  # it says nothing against the target, so it is never minor


CAUSES = {
    "credentials": Cause("Credentials are missing", "Set them, and harvest again.", ours=True),
    "stopped": Cause("The platform stopped answering", "Do as it says, and harvest again.", ours=True),
    "network": Cause("Nothing answered", "Check this machine's network and proxy, and harvest again.", ours=True),
    "dropped": Cause(
        "Most seeds were dropped", "Bring them back with `crawl --add FILE`, or acknowledge it.", ours=True
    ),
    "plugin": Cause(
        "A plugin failed", "The tracebacks are in logs/diagnostic.log. Once it is mended, run `rebuild`.", ours=True
    ),
    "lost": Cause("Captures whose WARC was lost", _AGAIN, ours=True),
    PERMISSION: Cause("What the API does not allow", "Get what it needs, or acknowledge it."),
    "unavailable": Cause("Gone or closed", "Look for a new name or address, or acknowledge it."),
    "moved": Cause("Accounts that have moved", "Add the new account as a seed, and acknowledge it."),
    "bad seed": Cause("Lines that could not be read as seeds", "Correct them in the seed file.", ours=True),
    "budget": Cause("The budget ran out", "Raise it, or let later harvests go on.", ours=True),
    "quota": Cause("A platform's quota was used up", "Harvest again when there is room.", ours=True),
    "limit": Cause("A limit was reached", "Raise it, let later harvests go on, or acknowledge it.", ours=True),
    "unexplained": Cause("Not fetched", _AGAIN, ours=True),
    "ended": Cause("Still waiting when the harvest was ended", _AGAIN, ours=True),
    "failed": Cause("Fetches that failed", _AGAIN),
    NO_MEDIUM: Cause("Photos and videos that came as something else", _AGAIN),
    "truncated": Cause("Captures that were cut short", "If a limit cut it, raise that. Then run `socialcrawl patch`."),
    "shell": Cause("Only a login page or an empty shell", "`export --format browsertrix` lists them for a browser."),
    NO_BROWSER: Cause(
        "Pages that need a browser, where none could be used", "Do as it says, and run `socialcrawl patch`."
    ),
    NOT_RENDERED: Cause(
        "Pages that the browser did not get whole",
        "If a limit or a rule held it back, change that. Then run `socialcrawl patch`.",
    ),
    "refused": Cause("Refused", "Change the rule or the seed, or acknowledge it."),
    "robots": Cause("Media and links that robots.txt forbids", "If your mandate allows it, change the setting."),
    "count": Cause(
        "Fewer posts than the platform counts",
        "The rest may be private or deleted: acknowledge it. `socialcrawl patch COLLECTION SEED` reads, and buys, all again.",
    ),
    "paging": Cause("Paging broke off", _AGAIN),
    "empty": Cause("Lists that came back empty", "Later harvests ask again. If it should be empty, acknowledge it."),
    UNCONFIRMED: Cause("Lists that may hold more", "Later harvests ask again. Check the seed's spelling if it stays."),
    "disconnected": Cause(
        "Time without a stream", "Where a list could be asked for that time, it was. Acknowledge it."
    ),
    "withheld": Cause("Withheld by the platform", "Narrow the stream's seeds, and acknowledge it."),
    "no stream": Cause("Seeds that cannot be streamed", "Harvest them with `crawl`, and acknowledge it."),
    "expired": Cause("Too old for the API", _ACCEPT),
    CROWDED: Cause("Posts that no page has room for", _ACCEPT),
    "cap": Cause("Further back than the API reaches", _ACCEPT),
    "filtered": Cause("Searches that the platform filtered", "Unset scope.in_query, or acknowledge it."),
    NO_FILES: Cause("Files that no API gives", "`export --format videos` lists their pages for a tool of your own."),
    "unreadable": Cause("Entries that could not be read", "They are archived. Run `rebuild` after an upgrade."),
    "unread": Cause("Pages whose links could not all be read", "Give what matters to `socialcrawl patch`."),
    NOT_IMPORTED: Cause(
        "What could not be imported",
        "Mend the file and import it again. If that one is uploaded, or has another path, acknowledge this gap.",
        ours=True,
    ),
    NOT_FOLLOWED: Cause("Links and media of imported posts", "`socialcrawl patch COLLECTION` fetches them."),
    NOT_COLLECTED: Cause("What the tool behind an imported file missed", _ACCEPT),
    "private": Cause("Private addresses", "If they are yours, set network.allow_private."),
    "host": Cause("Hosts that asked for a long wait", _AGAIN),
    "gone": Cause("Not found, or no such host", "Look in other archives, or acknowledge it."),
}
RANKS = {name: rank for rank, name in enumerate(CAUSES)}
