"""Reading graphs, writing tables, and saving encoders."""
