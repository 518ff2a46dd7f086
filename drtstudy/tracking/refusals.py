"""Tells the errors that no waiting will mend from outages, and says what would mend them."""

import re
from collections.abc import Iterator

from drtstudy.messages import without_credentials

# MLflow turns most answers into an exception of its own, and keeps their status only as text.
_STATUS = re.compile(r"failed with error code (\d{3})|too many (\d{3}) error responses")
_ADDRESS = "Check the address, which is that of MLflow's first page, with no /api or /#/ after it."
_BY_STATUS = {
    401: "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.",
    403: "Ask for the right to write to the experiment, or name another as tracking.experiment.",
    413: "Raise the size of request that the server, or a proxy before it, accepts.",
}
_BY_TEXT = {
    "Invalid Host header": "Add this host's name to the server's --allowed-hosts.",
    "CERTIFICATE_VERIFY_FAILED": "Name its certificate in MLFLOW_TRACKING_SERVER_CERT_PATH.",
    "WRONG_VERSION_NUMBER": "The server does not speak TLS, so write http://.",
    "not in a valid JSON format": f"A sign-in page may have answered. {_BY_STATUS[401]} {_ADDRESS}",
    # MLflow keeps no status for a gateway's JSON, but it repeats those that mean an outage.
    r"^INTERNAL_ERROR: Response: \{": f"A gateway declined the request. {_BY_STATUS[401]}",
    "authentication failed|no password supplied|Access denied for|Login failed for": (
        "Correct the user name and password in the URI."
    ),
    'database ".*" does not exist|Unknown database': "Create that database, or correct the URI.",
    "permission denied for|readonly database": "Ask for the right to write to the database.",
    "out-of-date database schema": "Back it up, and run `mlflow db upgrade` on it.",
    "Reading Databricks credential": "Set DATABRICKS_HOST and DATABRICKS_TOKEN.",
    "Invalid url|Could not parse|Can't load plugin|invalid literal for int": (
        "Correct the URI. In a password, write @ as %40 and / as %2F."
    ),
    "No module named": "Install that package.",
}
_DAMAGE = re.compile("disk image is malformed|file is not a database|no such table: experiments")


def status_of(error: BaseException) -> int | None:
    """Of the HTTP answer behind an error, or what MLflow takes its equal to be."""
    for each in _chain(error):
        if found := _STATUS.search(str(each).partition("Response body")[0]):
            return int(found[1] or found[2])
        if status := getattr(getattr(each, "response", None), "status_code", None):
            return int(status)
    return getattr(error, "get_http_status_code", lambda: None)()


def is_refusal(error: BaseException) -> bool:
    """The request was understood and declined, so its repeat would be too."""
    status = status_of(error) or 0
    return 400 <= status < 500 and status not in (408, 429)


def is_damage(error: BaseException) -> bool:
    return any(_DAMAGE.search(str(each)) for each in _chain(error))


def remedy_for(error: BaseException, opening: bool = False) -> str | None:
    """None if it may be an outage. On `opening`, no refusal can be due to an earlier request."""
    for pattern, remedy in _BY_TEXT.items():
        if any(re.search(pattern, str(each)) for each in _chain(error)):
            return remedy
    status = status_of(error) or 0
    if opening and status in (404, 405):
        return _ADDRESS
    usual = "Check the tracking URI and tracking.experiment."
    return _BY_STATUS.get(status, usual if opening and is_refusal(error) else None)


def cause_of(error: BaseException, uri: str | None) -> str:
    """One short line of an error from the store at `uri`, fit to be shown."""
    return without_credentials(str(error), uri).partition("\n")[0][:300].rstrip(". ")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
