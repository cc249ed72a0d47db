"""What every room builds on: tables, times, options, errors, messages and stored files."""
