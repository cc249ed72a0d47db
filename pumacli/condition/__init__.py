"""What is wrong with a machine: its findings, from their beginning until they are mended."""
