"""The journal, and publishing it to the warehouse file."""
