"""A regular package, so that no installed `tests` hides the helpers in `tests.support`."""
