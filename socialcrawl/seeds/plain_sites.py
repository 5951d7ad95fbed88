"""Social sites that have no extractor. Their accounts are crawled as plain pages, and counted apart."""

from socialcrawl.util import urls

# Where a bare handle leads.
PROFILES = {
    "facebook": "https://www.facebook.com/{}",
    "instagram": "https://www.instagram.com/{}/",
    "tiktok": "https://www.tiktok.com/@{}",
    "youtube": "https://www.youtube.com/@{}",
    "threads": "https://www.threads.com/@{}",
    "linkedin": "https://www.linkedin.com/in/{}",
    "pinterest": "https://www.pinterest.com/{}/",
    "snapchat": "https://www.snapchat.com/add/{}",
}


def plain_site(url: str) -> str:
    labels = urls.host(url).split(".")
    return labels[-2] if len(labels) > 1 and labels[-2] in PROFILES else ""
