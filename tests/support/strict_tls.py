"""Runs `dkde` with the strict checks of certificates that Python makes by itself from 3.13."""

import runpy
import ssl

_default_context = ssl.create_default_context


def strict_context(*arguments, **options):
    context = _default_context(*arguments, **options)
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


if __name__ == "__main__":
    ssl.create_default_context = strict_context
    runpy.run_module("dkde_node", run_name="__main__")
