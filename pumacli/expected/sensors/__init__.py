"""The habits of sensors that are no fault, and the roles that an engineer gives them."""
