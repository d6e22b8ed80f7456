"""What is read from an open warehouse: recipes, behaviour, the catalogue and the forms of output."""
