"""Many unlike assets, each kept in a folder of its own and run from one file."""
