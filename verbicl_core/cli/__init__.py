"""The `verbicl` command. Each subcommand parses its options, calls the workflow and prints."""
