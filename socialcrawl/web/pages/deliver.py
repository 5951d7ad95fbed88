"""Import, export and merge."""

import hashlib
import shutil
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from socialcrawl.config import registry
from socialcrawl.export.formats import exporter_for
from socialcrawl.publish.merge_records import merge_records
from socialcrawl.util import times
from socialcrawl.util.logins import is_server, without_login
from socialcrawl.web import access, sizes
from socialcrawl.web.config import Target
from socialcrawl.web.jobs import HERE, UPLOADS
from socialcrawl.web.models import Role
from socialcrawl.web.pages import jobs
from socialcrawl.web.pages.frame import Form, errors_in, flag_field, note_field, posted, show, text_field
from socialcrawl.web.pages.seeds import safe_name
from socialcrawl.web.pages.selection import SelectionForm
from socialcrawl.web.served import ServedCollection, served_set

READERS_FORMATS = ("csv", "xlsx", "jsonl", "ids")


class _Files(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(Form):
    uploads = forms.Field(
        label=_("Files"),
        widget=_Files,
        help_text=_("What other tools have collected, or an account's download. Put a folder in a zip."),
    )
    public = flag_field(_("The donor says that the account was public"), _("Some downloads do not say."))
    also = text_field(_("Also take"), _("What the preview says is held back, by the name that it gives."), most=50)
    note = note_field()


def _upload_path(file: Any) -> str:
    """An import's gaps go by their file's path, so another file of the same name must have another."""
    digest = hashlib.file_digest(file.file, "sha256").hexdigest()
    file.seek(0)
    return f"{digest[:12]}/{safe_name(file.name)}"


@access.needs(Role.CURATOR)
def import_files(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    form = ImportForm(*posted(request), initial=jobs.typed_before(request, served))
    if form.is_valid():
        with errors_in(form):
            given = form.cleaned_data
            files = {_upload_path(file): file for file in given["uploads"]}
            arguments = ["import", *(UPLOADS + name for name in files), f"--output={served.collection.root}"]
            arguments += [
                f"--note={given['note']}",
                *(f"--also={name}" for name in given["also"].replace(",", " ").split()),
            ]
            arguments += ["--public"] if given["public"] else []
            job = jobs.prepare(request, served, "import", [*arguments, "--dry-run"], arguments)
            for name, file in files.items():
                (job.input / name).parent.mkdir(exist_ok=True)
                with (job.input / name).open("wb") as out:
                    shutil.copyfileobj(file, out)
            return jobs.launch(job, served)
    return show(
        request,
        "import.html",
        form=form,
        limit=(limit := served_set().config.upload_mb),
        most=limit << 20,
        action=sizes.allowing(limit << 20),
        importers=[each.info.name for each in registry.of_kinds("importer")],
    )


def _formats() -> list[str]:
    """A folder cannot be downloaded."""
    plugins = (plugin for plugin in registry.of_kinds("exporter") if not plugin.problem)
    return sorted(
        (plugin.info.name for plugin in plugins if not plugin.load().writes_folder),
        key=lambda name: (name != "csv", name),
    )


class ExportForm(SelectionForm):
    format = forms.ChoiceField(label=_("Format"))
    include_deleted = flag_field(_("Also posts that were found deleted"))
    include_context = flag_field(_("Also quoted, reposted and answered posts"))
    field_order = ["format"]

    def __init__(self, formats: list[str], served: ServedCollection, data: Any, **options: Any) -> None:
        super().__init__(data, list(served.plugins.platforms), **options)
        choice: Any = self.fields["format"]
        choice.choices = [(name, name) for name in formats]

    def command(self, served: ServedCollection) -> tuple[list[str], str]:
        """With the name of the file that it writes."""
        format = self.cleaned_data["format"]
        ending = exporter_for(format).ending
        result = served.collection.name + (f"-{format}.{ending}" if ending else f".{format}")
        flags = (
            f"--{name.replace('_', '-')}" for name in ("include_deleted", "include_context") if self.cleaned_data[name]
        )
        return [
            "export",
            str(served.collection.root),
            f"--format={format}",
            "-o",
            HERE + result,
            *self.arguments(),
            *flags,
        ], result


@access.needs(Role.CURATOR)
def export(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    form = ExportForm(_formats(), served, posted(request)[0], initial=jobs.typed_before(request, served))
    if form.is_valid():
        with errors_in(form):
            arguments, result = form.command(served)
            job = jobs.prepare(request, served, "export", [*arguments, "--dry-run"], arguments)
            job.result = result
            return jobs.launch(job, served)
    return show(request, "export.html", form=form)


@access.needs(Role.READER)
def export_result(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    """Of a search, which was its preview. It holds what the reading room shows."""
    if not (served.about.readers_export or access.roles(request)[served] >= Role.CURATOR):
        raise PermissionDenied
    form = ExportForm(list(READERS_FORMATS), served, posted(request)[0], initial=jobs.typed_before(request, served))
    for name in ("include_deleted", "include_context"):
        del form.fields[name]
    if form.is_valid():
        with errors_in(form), served.opened() as opened:
            form.cleaned_data |= {"include_deleted": opened.views_deleted, "include_context": False}
            arguments, result = form.command(served)
            job = jobs.prepare(request, served, "export", [*arguments, "--for-reader"])
            job.result, job.is_readers = result, True
            return jobs.launch(job, served)
    return show(request, "export.html", form=form, is_result=True)


def _merge_command(served: ServedCollection, target: Target) -> list[str]:
    """Paths in serve.toml are from its own folder."""

    def place(name: str) -> str:
        return name if is_server(name) else str(served_set().root / name)

    places = (
        f"--{option}={place(name)}" for option, name in (("folder", target.folder), ("index", target.index)) if name
    )
    return [
        "merge",
        str(served.collection.root),
        place(target.target),
        *places,
        *([f"--keys={target.keys}"] if target.keys else ()),
    ]


@access.needs(Role.CURATOR)
def merge(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    form, targets = Form(*posted(request)), served_set().config.targets
    form.fields["target"] = forms.ChoiceField(label=_("Into"), choices=[(name, name) for name in targets])
    if form.is_valid():
        with errors_in(form):
            arguments = _merge_command(served, targets[form.cleaned_data["target"]])
            return jobs.launch(jobs.prepare(request, served, "merge", [*arguments, "--dry-run"], arguments), served)
    records = merge_records(served.collection)[0][:-21:-1]
    merges = [
        (times.from_digits(each.id), without_login(each.target), len(each.copied), each.state) for each in records
    ]
    return show(request, "merge.html", form=form, has_targets=bool(targets), merges=merges)
