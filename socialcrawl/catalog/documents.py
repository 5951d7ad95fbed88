"""A post as the search index takes it, and the labels that filters ask for."""

from collections.abc import Iterator

from socialcrawl.catalog.filing import Filed, link_url
from socialcrawl.collection.subjects import subject_name, subjects_of
from socialcrawl.plugin.model import Post
from socialcrawl.search.index import Document
from socialcrawl.search.words import fold
from socialcrawl.util import urls
from socialcrawl.util.languages import language_code

HIDDEN, CONTEXT, DELETED, EDITED, MEDIA = "hidden", "context", "deleted", "edited", "media"
_LABEL_LENGTH = 500


def label(kind: str, value: object) -> str:
    return f"{kind} {value}"[:_LABEL_LENGTH]


def metadata_label(column: str, value: str) -> str:
    return label("where", f"{column.lower()}={fold(value)}")


def texts_of(post: Post) -> list[str]:
    """All that its author wrote. A phrase is found only within one of these."""
    found = [post.text, post.warning, *(media.alt for media in post.media), *(link.title for link in post.links)]
    return [text for text in (*found, *(post.poll.options if post.poll else ()), *post.tags) if text]


def languages_of(post: Post) -> list[str]:
    return list(dict.fromkeys(filter(None, map(language_code, post.lang.split(",")))))


def _hosts(filed: Filed) -> list[str]:
    """Those that its links lead to. One to the post's own photo, or to what it quotes, is no link to the reader."""
    found = []
    for link in filed.held.post.links:
        if fate := filed.filing.fates.get(url := link_url(link)):
            is_own = fate.post and fate.post in (filed.held.key, filed.inside and filed.inside.key)
            found += [] if is_own else [urls.site(fate.url or url)]
    return list(dict.fromkeys(found))


def _domains(host: str) -> Iterator[str]:
    while host:
        yield host
        host = host.partition(".")[2]


def _labels(filed: Filed, document: Document) -> Iterator[str]:
    held, post = filed.held, filed.held.post
    yield from (label("platform", held.platform), label("harvest", held.harvest))
    yield from (label("of", subject_name(subject)) for subject in subjects_of(held.platform, post))
    yield from (label("account", held.author_key), label("handle", fold(post.author)))
    yield from (label("seed", ref) for ref in {held.seed, *filed.seeds})
    yield from (metadata_label(column, value) for column, value in filed.metadata.items() if value)
    yield from (label("has", column) for column, value in filed.metadata.items() if value)
    yield from (label("hashtag", tag) for tag in document.hashtag)
    yield from (label("language", language) for language in document.language)
    yield from (label("host", domain) for host in document.host for domain in _domains(host))
    for mention in post.mentions:
        yield from (label("mention", f"{held.platform} {mention.id}"), label("mentions handle", fold(mention.handle)))
    flags = {
        HIDDEN: not filed.shown,
        CONTEXT: held.context,
        DELETED: held.deleted,
        EDITED: held.is_edited,
        MEDIA: held.media,
    }
    yield from (name for name, holds in flags.items() if holds)


def document_of(filed: Filed, pages: list[str], earlier: list[Post]) -> Document:
    """Of a post that is not shown, only so much is indexed that an export can count it as left out."""
    held, post = filed.held, filed.held.post
    document = Document(platform=[held.platform], language=languages_of(post))
    if filed.shown:
        document.text, document.page = [fold(text) for text in texts_of(post)], [fold(text) for text in pages]
        document.earlier = [fold(text) for version in earlier for text in texts_of(version)]
        document.month, document.account = [post.created_at[:7]] if post.created_at else [], [str(held.author_key)]
        document.hashtag = list(dict.fromkeys(fold(tag)[:_LABEL_LENGTH] for tag in post.tags))
        document.host = _hosts(filed)
    document.label = list(_labels(filed, document))
    return document
