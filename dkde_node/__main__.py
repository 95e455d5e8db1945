"""`python -m dkde_node` is the `dkde` command."""

from dkde_node._cli.main import main

if __name__ == "__main__":
    main(prog_name="dkde")
