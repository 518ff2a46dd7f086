"""Where trials run: on Ray Tune, or in this process."""

import logging

from drtstudy.environment import configure

configure()  # here, so that no module of this package can import Ray before it
# In a notebook, Ray's import would ask for widgets that a study does not show.
logging.getLogger("ray.widgets.util").setLevel(logging.WARNING)
