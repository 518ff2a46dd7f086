"""Where trials run: on Ray Tune, or in this process."""

from drtstudy.environment import configure

configure()  # here, so that no module of this package can import Ray before it
