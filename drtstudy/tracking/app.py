"""MLflow's server, with `interface.js` in its page. It is the `--app-name drtstudy` of that server.

The script mends what is fixed in MLflow's front end, so that no tag or saved view can change it.
"""

from importlib.resources import files
from pathlib import Path
from typing import Any


def create_app() -> Any:
    # `mlflow server` imports this module too, and only its worker needs these.
    from mlflow.server import app as pages
    from mlflow.server.fastapi_app import app

    page = Path(pages.static_folder or "", "index.html").read_text(encoding="utf-8")
    script = files(__package__).joinpath("interface.js").read_text(encoding="utf-8")
    mended = page.replace("</head>", f"<script>{script}</script></head>", 1)
    pages.view_functions["serve"] = lambda: mended
    return app
