"""Words that stand where an account would, such as "closed". Somebody else has them as handles."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec

from socialcrawl.seeds.cell import Cell
from socialcrawl.seeds.line import trimmed
from socialcrawl.seeds.repeats import Repeats

# For closed, deleted, private, unknown or none. A line for each language or group of them.
_USUAL = frozenset(
    """
    closed deactivated deleted false inactive locked missing no none private protected removed suspended tbd unknown
    deaktiveret fjernet ingen inaktiv intet låst lukket mangler nedlagt nej privat slettet suspenderet ukendt
    nei stengt ukjent avslutat borttagen okänd okänt raderad raderat saknas stängd stängt lokað óþekkt
    poistettu suljettu tuntematon yksityinen
    gelöscht geschlossen gesperrt kein keine keiner nein unbekannt geen gesloten onbekend verwijderd
    aucun fermé inconnu privé supprimé cerrada cerrado desconocido eliminada eliminado ninguno privada privado
    desconhecido fechado nenhum chiuso eliminato nessuno privato sconosciuto brak nieznany prywatne usunięte
    """.split()
)
_WORD = re.compile(r"(?!\d+$)\w[\w-]*")  # a number is an id
_BATCH = 2000


def bare_word(text: str) -> str:
    """In lower case; empty for a URL, an @handle or anything else that says what it is."""
    word = trimmed(text).strip("()[].?!")
    return word.lower() if _WORD.fullmatch(word) else ""


def list_cell(line: int, text: str) -> Cell:
    """A line of a plain list. There a repeated word is only a repeated seed."""
    word = text.lower()
    return Cell(line, text, warning=_usual_warning(word)) if word in _USUAL else Cell(line, text)


def _usual_warning(word: str) -> str:
    return f"read as a note that there is no account; if it is one, write @{word}"


def without_placeholders(cells: Iterable[Cell]) -> Iterator[Cell]:
    """A table's cells, with one report in place of each word that is a usual one or repeats in its column."""
    cells = iter(cells)
    seen: set[int] = set()
    doubted: dict[tuple[int, str, str], Repeats | None] = {}
    # Only the last row can tell that the first one is no repeat, so the cells wait in a file.
    with tempfile.TemporaryFile() as spool:
        sizes = []
        while batch := list(islice(cells, _BATCH)):
            for cell in batch:
                if cell.word:
                    key = cell.column, cell.platform, cell.word
                    if hash(key) in seen or cell.word in _USUAL:
                        doubted[key] = None
                    seen.add(hash(key))
            sizes.append(spool.write(msgspec.msgpack.encode(batch)))
        seen.clear()
        spool.seek(0)
        for size in sizes:
            for cell in msgspec.msgpack.decode(spool.read(size), type=list[Cell]):
                if not cell.word or (key := (cell.column, cell.platform, cell.word)) not in doubted:
                    yield cell
                elif repeats := doubted[key]:
                    repeats.add("", cell.line)
                else:
                    doubted[key] = Repeats("", cell)
    yield from sorted((_report(repeats) for repeats in doubted.values() if repeats), key=lambda cell: cell.line)


def _report(repeats: Repeats) -> Cell:
    cell = repeats.cell
    if cell.word in _USUAL:
        cell.warning = _usual_warning(cell.word) + repeats.others()
    else:  # it may well be an account, so it counts as a bad line
        cell.problem = f"the word repeats in its column{repeats.others()}; if it is an account, write @{cell.word}"
    return cell
