"""The `dkde` command, one module per group of subcommands."""
