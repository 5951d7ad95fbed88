"""Facebook's and Instagram's parts of the sandbox. A person whose state is `protected` has a personal profile."""

from .facebook import FacebookSandbox
from .graph import APP_SECRET, TOKEN
from .instagram import OWN_ID, InstagramSandbox

__all__ = ["APP_SECRET", "OWN_ID", "TOKEN", "FacebookSandbox", "InstagramSandbox"]
