"""X's posts as other tools have saved them. Each form is read by way of a page of API v2."""
