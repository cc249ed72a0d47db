"""Messages for people, kept until they have arrived."""
