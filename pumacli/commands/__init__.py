"""The work of each command, from its inputs and options to its files. The command line and the API both call it."""
