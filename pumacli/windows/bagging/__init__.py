"""The work of `puad bag`: readings and logs to a bag table."""
