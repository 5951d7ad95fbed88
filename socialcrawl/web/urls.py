"""Every route. docs/serve.md says which role each needs."""

from django.contrib.auth.views import LogoutView
from django.urls import include, path

from socialcrawl.web import metrics, oai
from socialcrawl.web.pages import (
    accounts,
    deliver,
    errors,
    files,
    harvest,
    jobs,
    login,
    orders,
    overview,
    posts,
    quality,
    search,
    seeds,
    settings,
    users,
)

_of_a_collection = [
    path("", search.collection, name="collection"),
    path("post", posts.post, name="post"),
    path("account", accounts.account, name="account"),
    path("talks", accounts.talks, name="talks"),
    path("medium", files.medium, name="medium"),
    path("replay", files.replay, name="replay"),
    path("export-result", deliver.export_result, name="export-result"),
    path("jobs", jobs.listing, name="jobs"),
    path("jobs/<id>", jobs.job, name="job"),
    path("jobs/<id>/<file>", jobs.download, name="job-file"),
    path("harvest", harvest.harvest, name="harvest"),
    path("reports/<id>", files.report, name="report"),
    path("settings", settings.change, name="settings"),
    path("history", settings.history, name="history"),
    path("seeds", seeds.listing, name="seeds"),
    path("seeds/add", seeds.add, name="add-seeds"),
    path("seeds/edit", seeds.edit, name="edit-seed"),
    path("quality", quality.by_seed, name="quality"),
    path("gaps", quality.gaps, name="gaps"),
    path("import", deliver.import_files, name="import"),
    path("export", deliver.export, name="export"),
    path("merge", deliver.merge, name="merge"),
    path("orders", orders.of_collection, name="orders"),
    path("people", users.people, name="people"),
]
urlpatterns = [
    path("", overview.overview, name="overview"),
    path("search", search.search, name="search"),
    path("new", settings.create, name="new"),
    path("c/<name>/", include(_of_a_collection)),
    path("orders", orders.of_set, name="set-orders"),
    path("jobs/<id>", jobs.set_job, name="set-job"),
    path("jobs/<id>/<file>", jobs.set_download, name="set-job-file"),
    path("users", users.listing, name="users"),
    path("users/<int:id>", users.edit, name="user"),
    path("account", login.account, name="own-account"),
    path("login", login.Login.as_view(), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("welcome/<token>", login.welcome, name="welcome"),
    path("password/<uidb64>/<token>", login.SetPassword.as_view(), name="set-password"),
    path("to-replay", files.to_replay, name="to-replay"),
    path("static/<file>", files.static, name="static"),
    path("oai", oai.endpoint, name="oai"),
    path("metrics", metrics.endpoint, name="metrics"),
]
handler400, handler403, handler404, handler500 = errors.bad_request, errors.forbidden, errors.not_found, errors.failure
