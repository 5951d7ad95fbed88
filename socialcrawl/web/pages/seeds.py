"""A collection's seeds: how each line is read, and adding, editing and removing them."""

import hashlib
import os
from functools import partial
from pathlib import PurePath
from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.core import signing
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from socialcrawl.maintenance import seed_editing
from socialcrawl.maintenance.seed_editing import Reading, ref_of, refs_of
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.own_list import Line, is_own_list
from socialcrawl.util.errors import InputError
from socialcrawl.web import access, sizes
from socialcrawl.web.models import Role
from socialcrawl.web.pages.frame import Form, errors_in, lines_field, note_field, page_of, posted, show, text_field
from socialcrawl.web.served import ServedCollection

_SHOWN = 500  # lines of a preview
_CARRIED = 200_000  # characters of what was pasted


def _has_words(line: Line, words: str) -> bool:
    return words in line.text.casefold() or any(words in value.casefold() for value in line.metadata.values())


@access.needs(Role.CURATOR)
def listing(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    files = [file for file in served.plugins.settings.seeds.files if not is_own_list(file)]
    form, say = Form(*posted(request)), partial(messages.success, request)
    form.fields["note"] = note_field()
    if form.is_valid():
        with errors_in(form):
            if file := request.POST.get("take-over"):
                seed_editing.take_over(served.collection, file, "", say)
            elif chosen := request.POST.getlist("seed"):
                seed_editing.remove_seeds(served.collection, chosen, form.cleaned_data["note"], say, served.seed_refs)
            else:
                raise InputError(str(_("Tick the seeds that you want to remove.")))
            return redirect(request.get_full_path())
    lines, words = served.own_seeds.lines, request.GET.get("words", "").strip().casefold()
    page, reader = (
        page_of(request, [line for line in lines if _has_words(line, words)] if words else lines),
        SeedReader(served.plugins),
    )
    rows = [(line, ref_of(reader, line)) for line in page]
    return show(
        request,
        "seeds.html",
        form=form,
        page=page,
        rows=rows,
        edit_url=served.url("edit-seed"),
        total=len(lines),
        files=[(file, os.path.basename(file)) for file in files],
    )


def _names(text: str) -> list[str] | None:
    return [name.strip() for name in text.split(",") if name.strip()] or None


class AddForm(Form):
    text = lines_field(
        _("Seeds"),
        _(
            "One a line: URLs, handles such as @name, or a platform with a search, as in NAME search #election. Rows copied from a spreadsheet will do."
        ),
        8,
        most=5_000_000,
    )
    file = forms.FileField(label=_("Or a file"), help_text=_("Text, CSV, xlsx or JSON."), required=False)
    platform = forms.ChoiceField(label=_("Platform of bare handles"), required=False)
    columns = text_field(_("Columns that hold seeds"), _("Only if they are not found. Put commas between them."))
    metadata = text_field(_("Columns to keep"), _("Such as Name, Party. All other columns stay out of the collection."))
    encoding = text_field(_("Encoding of the file"), _("Only if it is not UTF-8, such as cp1252."), most=30)

    def clean(self) -> dict[str, Any]:
        if not self.errors and bool(self.cleaned_data["text"]) == bool(self.cleaned_data["file"]):
            raise ValidationError(_("Paste seeds or choose a file: one of the two."))
        return self.cleaned_data

    def read(self, served: ServedCollection) -> Reading:
        given, file = self.cleaned_data, self.cleaned_data["file"]
        options = {f"seeds.{name}": _names(given[name]) for name in ("columns", "metadata")}
        options |= {"seeds.platform": given["platform"]} if given["platform"] else {}
        if not file:  # as it was typed, so that the lines keep their numbers
            return seed_editing.read_content(served.collection, "line", str(self.data["text"]).encode(), options)
        name, encoding = safe_name(file.name), {"seeds.encoding": given["encoding"] or None}
        return seed_editing.read_content(served.collection, name, file.read(), options | encoding)


def safe_name(name: str) -> str:
    """Of an uploaded file. Its ending says what it is."""
    printable = "".join(filter(str.isprintable, PurePath(name).name)).lstrip(".")
    return printable.encode()[-200:].decode(errors="ignore") or "upload"


def _replaced(served: ServedCollection, reading: Reading) -> str:
    """A digest of the values in the list that the reading would replace. Empty if there are none."""
    new = {seed.ref: seed.line for seed in reading.seeds if seed.line.metadata}
    lines = [line for line in served.own_seeds.lines if line.metadata] if new else []
    refs = refs_of(served.plugins, lines, served.seed_refs if lines else {})
    lost: list[tuple[object, str]] = []
    for line in lines:
        if (ref := refs[line.key]) and ref in new:
            values = {name.lower(): value for name, value in new[ref].metadata.items()}
            lost += ((ref, old) for name, old in line.metadata.items() if values.get(name.lower(), old) != old)
    return hashlib.sha256(repr(lost).encode()).hexdigest() if lost else ""


def _preview(served: ServedCollection, reading: Reading, given: str) -> dict[str, Any]:
    """`given` is shown again if the login ends before it is confirmed."""
    carried = msgspec.to_builtins([msgspec.structs.replace(reading, remarks=[]), _replaced(served, reading)])
    return {
        "reading": reading,
        "seeds": sorted(reading.seeds, key=lambda seed: not seed.guess)[:_SHOWN],
        "remarks": reading.remarks[:_SHOWN],
        "signed": signing.dumps(carried, salt=served.identity, compress=True),
        "given": given if len(given) <= _CARRIED else f"{given[:_CARRIED]}…",
    }


def _confirm(request: HttpRequest, served: ServedCollection) -> dict[str, Any]:
    """Gives the preview anew, if it is not to be carried out yet."""
    try:
        carried = signing.loads(request.POST["reading"], salt=served.identity)
        reading, replaced = msgspec.convert(carried, tuple[Reading, str])
    except signing.BadSignature:
        raise InputError(str(_("The preview is damaged. Read the seeds again."))) from None
    if _replaced(served, reading) not in ("", replaced):
        text = _(
            "Nothing was added: someone has changed these seeds' columns meanwhile. Add them again to replace that."
        )
        messages.warning(request, text)
        return _preview(served, reading, request.POST.get("given", ""))
    note = request.POST.get("note", "")[:300]
    seed_editing.add_seeds(served.collection, reading, note, partial(messages.success, request), served.seed_refs)
    return {}


@access.needs(Role.CURATOR)
def add(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    """Nothing is kept between the preview and its confirmation: the page carries what was read."""
    preview: dict[str, Any] = {}
    if "reading" in request.POST:
        try:
            if not (preview := _confirm(request, served)):
                return redirect(served.url("seeds"))
        except InputError as error:
            messages.error(request, str(error))
            return redirect(served.url("add-seeds"))
    form = AddForm(*(() if preview else posted(request)), initial={"text": "\n".join(request.GET.getlist("seed"))})
    platforms: Any = form.fields["platform"]
    platforms.choices = [("", _("As the collection has it")), *((name, name) for name in served.plugins.seedable)]
    if form.is_valid():
        with errors_in(form):
            preview = _preview(served, form.read(served), form.cleaned_data["text"] or form.cleaned_data["file"].name)
    return show(request, "add_seeds.html", form=form, action=sizes.allowing(sizes.SEEDS), most=sizes.SEEDS, **preview)


@access.needs(Role.CURATOR)
def edit(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    listed, reader = served.own_seeds, SeedReader(served.plugins)
    wanted = request.GET.get("text"), request.GET.get("platform", "")
    line = next((line for line in listed.lines if line.key == wanted), None)
    if not (line or request.POST):
        raise Http404
    columns = {f"column-{number}": name for number, name in enumerate(served.plugins.settings.seeds.kept_columns)}
    values = {name.lower(): value for name, value in line.metadata.items()} if line else {}
    before: dict[str, Any] = {"text": wanted[0]} | {key: values.get(name.lower()) for key, name in columns.items()}
    form = Form(*posted(request), initial=before)
    form.fields["text"] = text_field(_("Seed"), required=True, most=8192)
    fields = {key: text_field(name, most=10_000) for key, name in columns.items()}
    if line:
        form.add_kept_fields(fields)
    else:  # only to show what was typed
        form.fields |= fields
    form.fields["note"] = note_field()
    if form.is_valid():
        with errors_in(form):
            if not line:
                raise InputError(str(_("This seed is no longer in the list: it has been edited or removed meanwhile.")))
            given = before | form.changed_values
            new = Line(given["text"], line.platform, {name: given[key] for key, name in columns.items() if given[key]})
            name, say = str(ref_of(reader, line) or line.text), partial(messages.success, request)
            seed_editing.replace_seed(served.collection, name, new, form.cleaned_data["note"], say, served.seed_refs)
            return redirect(served.url("seeds"))
    return show(request, "edit_seed.html", form=form)
