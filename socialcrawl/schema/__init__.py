"""The data that passes between the layers, and the form that it is stored in."""
